//! Python enums for the enums of the core.

/// Declares a Python enum whose variants convert to those of the same name in `$core`.
macro_rules! python_enum {
    ($name:ident for $core:ty { $($variant:ident),+ $(,)? }) => {
        #[pyo3::pyclass(
            frozen,
            eq,
            hash,
            from_py_object,
            rename_all = "SCREAMING_SNAKE_CASE",
            module = "oddsmith._oddsmith"
        )]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant),+
        }

        impl From<$name> for $core {
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => Self::$variant),+
                }
            }
        }
    };
}
pub(super) use python_enum;
