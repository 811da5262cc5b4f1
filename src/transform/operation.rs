//! The operations on columns. Each is one IEEE 754 operation for each row, or exact, so that a
//! program can repeat another library's arithmetic bit for bit.

use super::key_table::KeyTable;
use crate::data::hashes::hash_integer;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Copy,
    Add(f64),
    Multiply(f64),
    Divide(f64),
    Floor,
    /// NaN stays NaN.
    Clip {
        min: f64,
        max: f64,
    },
    FillMissing(f64),
    /// Replaces the values in `min..=max`.
    ReplaceRange {
        min: f64,
        max: f64,
        replacement: f64,
    },
    IsMissing,
    IsEqual(f64),
    IsGreater(f64),
    /// The argument is an index into the table. Any other value gives NaN.
    LookUpCode(Vec<f64>),
    /// `keys` is ascending. A value that is not in it gives `unknown`, and NaN gives `missing`.
    LookUpValue {
        unknown: f64,
        missing: f64,
        keys: Vec<f64>,
        values: Vec<f64>,
    },
    /// CatBoost's hash of an integer. Any other value gives infinity.
    HashInteger,
    /// The index of the key that combines the arguments, which are hashes or the results of tests.
    LookUpKey(KeyTable),
    /// One weight for each argument. The terms are added in order.
    WeightedSum(Vec<f64>),
    /// A copy that fails on NaN and infinity.
    RequireFinite,
    /// A copy that fails on infinity.
    RequireNotInfinite,
}

impl Operation {
    /// Decodes a member of Python's `Operation`. The parameters are in the order of the fields.
    pub fn new(code: u32, argument_count: usize, parameters: &[f64]) -> Result<Self> {
        Ok(match (code, argument_count, parameters) {
            (0, 1, []) => Self::Copy,
            (1, 1, &[term]) => Self::Add(term),
            (2, 1, &[factor]) => Self::Multiply(factor),
            (3, 1, &[divisor]) => Self::Divide(divisor),
            (4, 1, []) => Self::Floor,
            (5, 1, &[min, max]) => Self::Clip { min, max },
            (6, 1, &[value]) => Self::FillMissing(value),
            (7, 1, &[min, max, replacement]) => Self::ReplaceRange { min, max, replacement },
            (8, 1, []) => Self::IsMissing,
            (9, 1, &[value]) => Self::IsEqual(value),
            (10, 1, table) => Self::LookUpCode(table.to_vec()),
            (11, 1, &[unknown, missing, ref table @ ..]) if table.len() % 2 == 0 => {
                let (keys, values) = table.split_at(table.len() / 2);
                Self::LookUpValue { unknown, missing, keys: keys.to_vec(), values: values.to_vec() }
            }
            (12, 1.., weights) if weights.len() == argument_count => {
                Self::WeightedSum(weights.to_vec())
            }
            (13, 1, []) => Self::RequireFinite,
            // A lookup maps an unknown level to infinity. Python words that error differently.
            (14 | 15, 1, []) => Self::RequireNotInfinite,
            (32, 1, &[threshold]) => Self::IsGreater(threshold),
            (33, 1, []) => Self::HashInteger,
            (34, 1.., halves) if halves.len() % 2 == 0 => {
                Self::LookUpKey(KeyTable::new(argument_count, halves.as_chunks().0)?)
            }
            _ => return Err(Error::InvalidArgument("an instruction has the wrong parameters")),
        })
    }

    pub(super) fn is_requirement(&self) -> bool {
        matches!(self, Self::RequireFinite | Self::RequireNotInfinite)
    }

    /// Returns the index of the first value that fails this requirement.
    #[inline(always)]
    pub(super) fn find_violation(&self, values: &[f64]) -> Option<usize> {
        let allows_nan = matches!(self, Self::RequireNotInfinite);
        let is_invalid = |value: &f64| value.is_infinite() | (value.is_nan() & !allows_nan);
        // Without an early exit, the first loop vectorizes.
        let has_violation = values.iter().fold(false, |is_found, x| is_found | is_invalid(x));
        if has_violation { values.iter().position(is_invalid) } else { None }
    }

    /// Writes the result for each row. `get_argument` returns columns as long as `output`.
    #[inline(always)]
    pub(super) fn apply<'a>(&self, get_argument: impl Fn(usize) -> &'a [f64], output: &mut [f64]) {
        let input = get_argument(0);
        macro_rules! map_values {
            (|$x:ident| $result:expr) => {
                for (result, &$x) in output.iter_mut().zip(input) {
                    *result = $result;
                }
            };
        }
        match *self {
            Self::Copy | Self::RequireFinite | Self::RequireNotInfinite => map_values!(|x| x),
            Self::Add(term) => map_values!(|x| x + term),
            Self::Multiply(factor) => map_values!(|x| x * factor),
            Self::Divide(divisor) => map_values!(|x| x / divisor),
            Self::Floor => map_values!(|x| x.floor()),
            Self::Clip { min, max } => {
                map_values!(|x| if x < min {
                    min
                } else if x > max {
                    max
                } else {
                    x
                });
            }
            Self::FillMissing(value) => map_values!(|x| if x.is_nan() { value } else { x }),
            Self::ReplaceRange { min, max, replacement } => {
                map_values!(|x| if (min <= x) & (x <= max) { replacement } else { x });
            }
            Self::IsMissing => map_values!(|x| f64::from(x.is_nan())),
            Self::IsEqual(value) => map_values!(|x| if x == value { 1.0 } else { 0.0 }),
            Self::IsGreater(threshold) => map_values!(|x| if x > threshold { 1.0 } else { 0.0 }),
            Self::HashInteger => map_values!(|x| hash_integer(x).map_or(f64::INFINITY, f64::from)),
            Self::LookUpKey(ref table) => table.find_rows(get_argument, output),
            Self::LookUpCode(ref table) => {
                map_values!(|x| table.get(x as i32 as usize).copied().unwrap_or(f64::NAN));
            }
            Self::LookUpValue { unknown, missing, ref keys, ref values } => map_values!(|x| {
                let index = keys.partition_point(|&key| key < x);
                let fallback = if x.is_nan() { missing } else { unknown };
                if keys.get(index) == Some(&x) { values[index] } else { fallback }
            }),
            Self::WeightedSum(ref weights) => {
                map_values!(|x| x * weights[0]);
                for (index, weight) in weights.iter().enumerate().skip(1) {
                    for (sum, x) in output.iter_mut().zip(get_argument(index)) {
                        *sum += x * weight;
                    }
                }
            }
        }
    }
}
