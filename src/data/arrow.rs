//! Views of Arrow's array layouts, and their conversion to numbers.

use super::convert::{Cell, Converter, Missing, decode_categories, to_i32};
use super::dictionary::Text;
use super::label_keys::StringViews;
use super::{Column, ROWS_PER_BLOCK};
use crate::error::Result;
use crate::runtime::Job;

/// The rows that one task encodes. Their `f64` codes fit in L2 cache.
pub const ROWS_PER_TASK: usize = 32 * ROWS_PER_BLOCK;

pub struct Bitmap<'a> {
    pub bytes: &'a [u8],
    /// The index of the bit of row 0.
    pub offset: usize,
}

impl Bitmap<'_> {
    #[inline(always)]
    fn get_bit(&self, row: usize) -> bool {
        let index = self.offset + row;
        self.bytes[index / 8] >> (index % 8) & 1 == 1
    }
}

pub enum Layout<'a> {
    Nulls,
    Booleans(Bitmap<'a>),
    Numbers(Column<'a>),
    Strings { offsets: &'a [i32], bytes: &'a [u8] },
    LargeStrings { offsets: &'a [i64], bytes: &'a [u8] },
    StringViews(StringViews<'a>),
    Dictionary { indices: Column<'a>, categories: Box<Chunk<'a>> },
}

/// One array of a chunked column.
pub struct Chunk<'a> {
    pub row_count: usize,
    /// `None` if no row is null.
    pub validity: Option<Bitmap<'a>>,
    pub layout: Layout<'a>,
    /// The meaning of a null.
    pub missing: Missing,
}

impl<'a> Chunk<'a> {
    /// Fills `output` with the converted rows from `start` on.
    pub fn convert<C: Converter>(
        &self,
        converter: &C,
        start: usize,
        output: &mut [f64],
    ) -> Option<()> {
        let rows = start..start + output.len();
        let missing = converter.convert(Cell::Missing(self.missing));
        let get_text = |bytes: &'a [u8], start: usize, end: usize| {
            Cell::Text(Text::from_prefix(&bytes[start..], end - start))
        };
        match &self.layout {
            Layout::Nulls => self.map_valid_rows(start, output, missing, |_, _| missing),
            Layout::Booleans(bits) => self.map_valid_rows(start, output, missing, |row, _| {
                converter.convert(Cell::Integer(bits.get_bit(row).into()))
            }),
            Layout::Numbers(column) => {
                column.copy_rows(rows, output, 1);
                if self.validity.is_none() {
                    return converter.convert_numbers(output, column.is_integer());
                }
                self.map_valid_rows(start, output, missing, |_, number| {
                    converter.convert(Cell::from_number(number, column.is_integer()))
                })
            }
            Layout::Strings { offsets, bytes } => {
                self.map_valid_rows(start, output, missing, |row, _| {
                    converter.convert(get_text(bytes, offsets[row] as _, offsets[row + 1] as _))
                })
            }
            Layout::LargeStrings { offsets, bytes } => {
                self.map_valid_rows(start, output, missing, |row, _| {
                    converter.convert(get_text(bytes, offsets[row] as _, offsets[row + 1] as _))
                })
            }
            Layout::StringViews(strings) => {
                self.map_valid_rows(start, output, missing, |row, _| {
                    let bytes = strings.get_bytes(row);
                    let inline_bytes = &strings.views[row][size_of::<u32>()..];
                    let buffer =
                        if bytes.len() <= inline_bytes.len() { inline_bytes } else { bytes };
                    converter.convert(Cell::Text(Text::from_prefix(buffer, bytes.len())))
                })
            }
            Layout::Dictionary { indices, categories } => {
                converter.accepts_categories().then_some(())?;
                indices.copy_rows(rows, output, 1);
                self.map_valid_rows(start, output, Some(-1.0), |_, index| Some(index))?;
                decode_categories(output, categories.row_count, missing, |index| {
                    let mut value = [0.0];
                    categories.convert(converter, index, &mut value).map(|()| value[0])
                })
            }
        }
    }

    /// Sets each entry of `output` to `missing` if its row is null, else to `map(row, entry)`.
    #[inline(always)]
    fn map_valid_rows(
        &self,
        start: usize,
        output: &mut [f64],
        missing: Option<f64>,
        map: impl Fn(usize, f64) -> Option<f64>,
    ) -> Option<()> {
        for (value, row) in output.iter_mut().zip(start..) {
            let is_valid = self.validity.as_ref().is_none_or(|bits| bits.get_bit(row));
            *value = if is_valid { map(row, *value)? } else { missing? };
        }
        Some(())
    }
}

/// Writes the code of each row of `chunks` in parallel. Returns whether all rows have one.
pub fn encode_chunks(
    job: &Job,
    chunks: &[Chunk],
    encoder: &impl Converter,
    mut codes: &mut [i32],
) -> Result<bool> {
    let mut tasks = Vec::new();
    for chunk in chunks {
        let chunk_codes;
        (chunk_codes, codes) = codes.split_at_mut(chunk.row_count);
        let blocks = (0..).step_by(ROWS_PER_TASK).zip(chunk_codes.chunks_mut(ROWS_PER_TASK));
        tasks.extend(blocks.map(|(start, codes)| (chunk, start, codes)));
    }
    let results = job.map_with_scratch(tasks.into_iter(), |buffer, (chunk, start, codes)| {
        Ok(write_codes(codes, buffer, |output| chunk.convert(encoder, start, output)))
    })?;
    Ok(results.iter().all(Option::is_some))
}

/// Fills `codes` with the integers that `convert` writes to `buffer`.
pub fn write_codes(
    codes: &mut [i32],
    buffer: &mut Vec<f64>,
    convert: impl FnOnce(&mut [f64]) -> Option<()>,
) -> Option<()> {
    buffer.resize(codes.len(), 0.0);
    convert(buffer)?;
    for (code, value) in codes.iter_mut().zip(buffer) {
        *code = to_i32(*value);
    }
    Some(())
}
