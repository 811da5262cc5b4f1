//! The byte layouts in which labels arrive, and the fastest hash key for each.

use super::encode::{self, ByteString, LabelCode, MAX_PACKED_BYTES, pack_bytes};
use crate::error::{Error, Result};
use crate::runtime::Job;

/// More distinct values than this are measurements or identifiers, which would be slow to sort.
pub const MAX_LABEL_COUNT: usize = 1 << 22;
pub const TOO_MANY_LABELS: Error = Error::UnsupportedData(
    "A column of labels or categories has more than 4,194,304 distinct values. If it contains \
     measurements or identifiers, bin it or drop it.",
);

/// The bytes of each row's label.
pub enum LabelKeys<'a> {
    FixedWidth {
        bytes: &'a [u8],
        item_size: usize,
    },
    /// Arrow's string layout: row `i` spans `offsets[i]..offsets[i + 1]`.
    Offsets {
        bytes: &'a [u8],
        offsets: &'a [i64],
    },
    Views(&'a StringViews<'a>),
}

impl LabelKeys<'_> {
    /// Writes codes in order of first appearance, and returns the first row of each label, or
    /// `None` if there are more labels than `C` or `MAX_LABEL_COUNT` allows.
    pub fn factorize<C: LabelCode>(
        &self,
        job: &Job,
        codes: &mut [C],
    ) -> Result<Option<Vec<usize>>> {
        macro_rules! factorize_by {
            ($get_key:expr) => {
                encode::factorize(job, $get_key, MAX_LABEL_COUNT, codes)
            };
        }
        match *self {
            Self::FixedWidth { bytes, item_size } => match item_size {
                1 => factorize_by!(|row| bytes[row]),
                4 => factorize_by!(|row| u32::from_ne_bytes(bytes.as_chunks().0[row])),
                8 => factorize_by!(|row| u64::from_ne_bytes(bytes.as_chunks().0[row])),
                _ => factorize_by!(|row| ByteString(&bytes[row * item_size..][..item_size])),
            },
            Self::Offsets { bytes, offsets } if are_all_short(offsets) => factorize_by!(|row| {
                pack_bytes(
                    &bytes[offsets[row] as usize..],
                    (offsets[row + 1] - offsets[row]) as usize,
                )
            }),
            Self::Offsets { bytes, offsets } => {
                factorize_by!(|row| ByteString(
                    &bytes[offsets[row] as usize..offsets[row + 1] as usize]
                ))
            }
            Self::Views(strings) if strings.are_all_inline() => {
                factorize_by!(|row| u128::from_ne_bytes(strings.views[row]))
            }
            Self::Views(strings) => factorize_by!(|row| ByteString(strings.get_bytes(row))),
        }
    }
}

fn are_all_short(offsets: &[i64]) -> bool {
    let lengths = offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start);
    lengths.fold(0, |bits, length| bits | length) as usize <= MAX_PACKED_BYTES
}

/// Arrow's string view layout. A view is four `u32` fields: the length, then either the string
/// itself, or its prefix, buffer index and offset.
pub struct StringViews<'a> {
    pub views: &'a [[u8; 16]],
    pub buffers: Vec<&'a [u8]>,
}

impl StringViews<'_> {
    const MAX_INLINE_LENGTH: usize = 12;

    #[inline(always)]
    fn read_field(view: &[u8; 16], index: usize) -> usize {
        u32::from_ne_bytes(view.as_chunks().0[index]) as usize
    }

    /// If so, equal strings have equal views.
    fn are_all_inline(&self) -> bool {
        let is_inline = |view| Self::read_field(view, 0) <= Self::MAX_INLINE_LENGTH;
        self.views.iter().fold(true, |all, view| all & is_inline(view))
    }

    #[inline(always)]
    pub fn get_bytes(&self, row: usize) -> &[u8] {
        let view = &self.views[row];
        match Self::read_field(view, 0) {
            length @ ..=Self::MAX_INLINE_LENGTH => &view[4..][..length],
            length => {
                &self.buffers[Self::read_field(view, 2)][Self::read_field(view, 3)..][..length]
            }
        }
    }
}
