//! Tests the bound pair by pair, in every format, since a search would mask most errors in it.

use fearless_simd::dispatch;
use rand::prelude::*;

use super::codes::{Format, INT16};
use super::kernel::{QueryTerms, QueryTiles, get_panel_size};
use super::{QuantizedCell, Screen, partition_cells};
use crate::data::Matrix;
use crate::models::neighbors::points::{Layout, Points};
use crate::models::neighbors::space::{L2, Metric, Space};
use crate::runtime::{Job, create_test_jobs};
use crate::simd::iter_set_bits;

const ROW_COUNT: usize = 70;
const QUERY_COUNT: usize = 12;

/// Each computes a value from a random number in (-1, 1), the row and the column.
const GENERATORS: [fn(f64, usize, usize) -> f64; 6] = [
    |u, _, _| u,
    |u, _, _| u.signum(),
    // Every product is as large as it can be, and of one sign.
    |_, row, _| [-1.0, 0.0, 1.0][row % 3],
    |u, row, column| if column / 2 % 2 == 0 { [-1.0, 0.0, 1.0][row % 3] } else { u * 1e-3 },
    |u, _, _| 1e9 + u.recip(),
    |u, row, _| u * 10f64.powi(row as i32 % 40 - 20),
];

/// Checks each pair, and returns the fraction that the bound would exclude at half their length.
fn check_bounds(
    job: &Job,
    metric: Metric,
    format: Format,
    feature_count: usize,
    values: &[f64],
) -> f64 {
    let (queries, values) = values.split_at(QUERY_COUNT * feature_count);
    let x = Matrix::F64 { values, column_count: feature_count };
    let space = Space::new(metric, feature_count, None);
    let mut order = Vec::from_iter(0..ROW_COUNT as u32);
    let mut cells = partition_cells(job, &x, &mut order, &space, 1).unwrap();
    cells[0].format = format;
    let points = Points::gather(job, &x, &order, Layout::RowMajor).unwrap();
    let screen = Screen::new(job, &points, &space, cells).unwrap();
    let quantized @ QuantizedCell { quantizer, panels, .. } = &screen.cells[0];

    dispatch!(job.simd_level, simd => {
        let (mut tiles, mut codes) = (QueryTiles::default(), vec![0; quantizer.depth()]);
        tiles.reset(QUERY_COUNT, format, quantizer.depth());
        let bounds = Vec::from_iter(queries.chunks(feature_count).enumerate().map(|(query_index, query)| {
            let bounds = quantizer.encode_query(simd, &space, &mut query.to_vec(), &mut codes);
            tiles.set_words(query_index, format.finish_query(&codes));
            let (step, error_bound) = (bounds.step, bounds.error_bound);
            tiles.terms[query_index] = QueryTerms { step, error_bound, limit: f32::INFINITY };
            bounds
        }));
        let lanes = get_panel_size(simd);
        let mut pair_count = 0;
        let mut ruled_out = 0;
        for (index, panel) in panels.chunks(panels.len() / ROW_COUNT.div_ceil(lanes)).enumerate() {
            let mut passes = Vec::new();
            quantized.find_next_passes(simd, &space, panel, &tiles, &mut passes);
            for (pass, lane) in passes.iter().flat_map(|pass| iter_set_bits(pass.passed).map(move |lane| (pass, lane))) {
                let query_index = pass.query;
                let point = index * lanes + lane;
                let score = pass.scores[lane];
                if point < ROW_COUNT {
                    let query = &queries[query_index * feature_count..][..feature_count];
                    let length = points.compute_length(simd, &space, point, query, &mut vec![0.0; feature_count]);
                    assert!(score <= bounds[query_index].compute_max_score(space.bound_length(length)));
                    ruled_out += usize::from(score > bounds[query_index].compute_max_score(length / 2.0));
                    pair_count += 1;
                }
            }
        }
        assert_eq!(pair_count, ROW_COUNT * QUERY_COUNT);
        ruled_out as f64 / pair_count as f64
    })
}

#[test]
fn score_is_a_lower_bound_on_the_true_length() {
    let mut random = StdRng::seed_from_u64(0);
    for job in create_test_jobs() {
        for (index, generate) in GENERATORS.iter().enumerate() {
            for feature_count in [1, 7, 64, 203] {
                let values =
                    Vec::from_iter((0..(QUERY_COUNT + ROW_COUNT) * feature_count).map(|cell| {
                        let row = cell / feature_count;
                        let column = cell % feature_count;
                        let magnitude = if row < 6 { 100f64.powi(row as i32) } else { 1.0 };
                        magnitude * generate(random.random_range(-1.0..1.0), row, column)
                    }));
                for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Chebyshev] {
                    let is_l2 = Space::new(metric, 1, None).norm() == L2;
                    let narrow = Format::narrow(job.simd_level).filter(|_| is_l2);
                    for format in narrow.into_iter().chain([Format(INT16)]) {
                        let ruled_out = check_bounds(&job, metric, format, feature_count, &values);
                        assert!(
                            index > 0 || feature_count == 1 || ruled_out > 0.99,
                            "the bound is loose"
                        );
                    }
                }
            }
        }
    }
}
