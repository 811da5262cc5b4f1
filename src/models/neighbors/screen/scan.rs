//! Scans the cells for a batch of queries.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::candidates::Candidates;

use super::kernel::{HEADER_WORD_COUNT, QueryTerms, QueryTiles, get_panel_size};
use super::{QuantizedCell, Screen};
use crate::error::Result;
use crate::models::neighbors::index::IndexedRows;
use crate::models::neighbors::nearest::{NeighborCollector, SearchRequest};

use crate::runtime::{Job, split_range};

#[derive(Default)]
struct Query {
    candidates: Candidates,
    /// The cell that it scans first.
    first_cell: usize,
    /// Set if its speculative limit was too low, or its ties would take too much of a batch's
    /// memory.
    needs_retry: bool,
}

pub struct Scan<'a> {
    screen: &'a Screen,
    data: &'a IndexedRows,
    request: SearchRequest,
    /// Whether this scan repeats one query, without speculation.
    is_retry: bool,
    queries: Vec<Query>,
    tiles: QueryTiles,
    row: Vec<f64>,
}

impl<'a> Scan<'a> {
    pub fn new(screen: &'a Screen, data: &'a IndexedRows, request: SearchRequest) -> Self {
        let (queries, tiles, row) =
            (Vec::new(), QueryTiles::default(), vec![0.0; data.space.feature_count()]);
        Self { screen, data, request, is_retry: false, queries, tiles, row }
    }

    /// Calls `consume` with the index and the neighbors of each of the `embedded` queries, in
    /// order.
    pub fn search(
        &mut self,
        job: &Job,
        embedded: &[f64],
        consume: &mut dyn FnMut(usize, &mut NeighborCollector) -> Result<()>,
    ) -> Result<()> {
        let values = Vec::from_iter(embedded.chunks_exact(self.row.len()));
        self.queries.resize_with(values.len(), Query::default);
        dispatch!(self.screen.level, simd => self.scan_cells(simd, job, &values))?;
        for (index, query) in self.queries.iter_mut().enumerate() {
            if query.needs_retry {
                let mut retry =
                    Self { is_retry: true, ..Self::new(self.screen, self.data, self.request) };
                retry.search(job, values[index], &mut |_, nearest| consume(index, nearest))?;
            } else {
                consume(index, &mut query.candidates.nearest)?;
            }
        }
        Ok(())
    }

    /// Each query starts in the cell most likely to contain its neighbors, and may then skip
    /// others.
    #[simd]
    fn scan_cells<S: Simd>(&mut self, simd: S, job: &Job, values: &[&[f64]]) -> Result<()> {
        let (space, cells) = (&self.data.space, &self.screen.cells);
        for (query, values) in self.queries.iter_mut().zip(values) {
            query.candidates.nearest.reset(self.request);
            let get_priority = |&first_cell: &usize| {
                let cell = &cells[first_cell].cell;
                (
                    cell.compute_min_length(simd, space, values).to_bits(),
                    cell.outer_radius.to_bits(),
                )
            };
            (query.first_cell, query.needs_retry) =
                ((0..cells.len()).min_by_key(get_priority).unwrap_or(0), false);
        }
        for is_first_pass in [true, false] {
            for (index, quantized) in cells.iter().enumerate() {
                let should_scan = |&query_index: &usize| {
                    let Query { candidates, first_cell, needs_retry } = &self.queries[query_index];
                    let is_in_range = || {
                        quantized.cell.compute_min_length(simd, space, values[query_index])
                            <= space.bound_length(candidates.nearest.radius)
                    };
                    (*first_cell == index) == is_first_pass
                        && !needs_retry
                        && (is_first_pass || is_in_range())
                };
                let query_indices = Vec::from_iter((0..values.len()).filter(should_scan));
                if !query_indices.is_empty() {
                    self.scan_cell(simd, job, quantized, &query_indices, values)?;
                }
            }
        }
        Ok(())
    }

    #[simd]
    fn scan_cell<S: Simd>(
        &mut self,
        simd: S,
        job: &Job,
        quantized: &QuantizedCell,
        query_indices: &[usize],
        values: &[&[f64]],
    ) -> Result<()> {
        let data = self.data;
        let QuantizedCell { cell, quantizer, panels } = quantized;
        let mut codes = vec![0; quantizer.depth()];
        self.tiles.reset(query_indices.len(), quantizer.format, quantizer.depth());
        for (position, &query_index) in query_indices.iter().enumerate() {
            self.row.copy_from_slice(values[query_index]);
            let bounds = quantizer.encode_query(simd, &data.space, &mut self.row, &mut codes);
            let candidates = &mut self.queries[query_index].candidates;
            candidates.enter_cell(
                data,
                bounds,
                !self.is_retry && cell.points.len() >= self.request.k,
            );
            self.tiles.set_words(position, quantizer.format.finish_query(&codes));
            self.tiles.terms[position] = QueryTerms {
                step: bounds.step,
                error_bound: bounds.error_bound,
                limit: candidates.limit,
            };
        }

        let panel_size = get_panel_size(simd);
        let mut passes = Vec::new();
        let panel_word_count = panel_size * (HEADER_WORD_COUNT + quantizer.depth());
        for mut remaining in
            split_range(0..panels.len() / panel_word_count, (1 << 18) / panel_word_count + 1)
        {
            job.check_interrupt()?;
            while let Some(skipped) = quantized.find_next_passes(
                simd,
                &data.space,
                &panels[remaining.start * panel_word_count..remaining.end * panel_word_count],
                &self.tiles,
                &mut passes,
            ) {
                let panel = remaining.start + skipped;
                remaining.start = panel + 1;
                let steps = bytemuck::cast_slice::<i32, f32>(
                    &panels[panel * panel_word_count + panel_size..][..panel_size],
                );
                let scanned_fraction =
                    (remaining.start * panel_size) as f64 / cell.points.len() as f64;
                let first = cell.points.start + panel * panel_size;
                let steps = &steps[..panel_size.min(cell.points.end - first)];
                for pass in &passes {
                    let query_index = query_indices[pass.query];
                    let Query { candidates, needs_retry, .. } = &mut self.queries[query_index];
                    if candidates.add(simd, pass, (first, steps), scanned_fraction) {
                        candidates.tighten_limit(
                            simd,
                            data,
                            values[query_index],
                            scanned_fraction,
                            &mut self.row,
                        );
                        *needs_retry |= !self.is_retry && candidates.has_too_many_ties();
                    }
                    self.tiles.terms[pass.query].limit =
                        if *needs_retry { f32::NAN } else { candidates.limit };
                }
                passes.clear();
            }
        }
        for &query_index in query_indices {
            let Query { candidates, needs_retry, .. } = &mut self.queries[query_index];
            candidates.refine(simd, data, values[query_index], &mut self.row);
            *needs_retry |= !self.is_retry
                && (!candidates.is_limit_proven(data) || candidates.has_too_many_ties());
        }
        Ok(())
    }
}
