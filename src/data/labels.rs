//! A view of encoded class labels.

use std::ops::Range;

/// For each row, the index of its class among the sorted classes. `U8` is used if all indices fit.
#[derive(Clone, Copy)]
pub enum Labels<'a> {
    U8(&'a [u8]),
    U32(&'a [u32]),
}

impl Labels<'_> {
    pub fn row_count(&self) -> usize {
        match self {
            Self::U8(codes) => codes.len(),
            Self::U32(codes) => codes.len(),
        }
    }

    #[inline(always)]
    pub fn get_class(&self, row: usize) -> u32 {
        match self {
            Self::U8(codes) => codes[row].into(),
            Self::U32(codes) => codes[row],
        }
    }

    /// Returns the class indices of `rows`: borrowed for `U32`, converted into `buffer` for `U8`.
    #[inline(always)]
    pub fn read<'b>(&'b self, rows: Range<usize>, buffer: &'b mut [u32]) -> &'b [u32] {
        match self {
            Self::U32(codes) => &codes[rows],
            Self::U8(codes) => {
                let buffer = &mut buffer[..rows.len()];
                buffer.iter_mut().zip(&codes[rows]).for_each(|(class, &code)| *class = code.into());
                buffer
            }
        }
    }
}
