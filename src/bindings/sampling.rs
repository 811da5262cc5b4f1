//! The rows of a curve under sampling weights, the variance of the AUC, and the bootstrap.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Array, view_column, view_labels};
use super::curve::{Curve, CurvePoints, VALUES_PER_SEARCH, convert_edges};
use super::runtime::run;
use crate::metrics;

/// Reads the attributes of a Python `SampledRows`.
#[derive(FromPyObject)]
pub struct SampledRows<'py> {
    points: PyReadonlyArray1<'py, u32>,
    weights: PyReadonlyArray1<'py, f64>,
}

impl SampledRows<'_> {
    fn view(&self) -> PyResult<metrics::SampledRows<'_>> {
        Ok(metrics::SampledRows::new(self.points.as_slice()?, self.weights.as_slice()?)?)
    }
}

/// The negative rows, then the positive rows.
type SampledClasses<'py> = [SampledRows<'py>; 2];

fn view_classes<'a>(classes: &'a SampledClasses) -> PyResult<[metrics::SampledRows<'a>; 2]> {
    Ok([classes[0].view()?, classes[1].view()?])
}

fn count_rows<'a>(classes: impl IntoIterator<Item = &'a SampledRows<'a>>) -> usize {
    classes.into_iter().map(|rows| rows.points.len()).sum()
}

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct SampledArrays {
    points: Py<PyArray1<u32>>,
    weights: Py<PyArray1<f64>>,
}

#[pyfunction]
#[pyo3(signature = (scores, codes, *, positive_code, weights, thresholds))]
pub fn split_sampled_rows(
    py: Python,
    scores: Array,
    codes: Array,
    positive_code: u32,
    weights: PyReadonlyArray1<f64>,
    thresholds: PyReadonlyArray1<f64>,
) -> PyResult<[SampledArrays; 2]> {
    let scores = view_column(&scores, codes.len())?;
    let labels = view_labels(&codes)?;
    let weights = weights.as_slice()?;
    let thresholds = thresholds.as_slice()?;
    let classes = run(py, VALUES_PER_SEARCH * codes.len(), |job| {
        metrics::SampledRows::split_by_class(
            job,
            thresholds,
            &scores,
            labels,
            positive_code,
            weights,
        )
    })?;
    Ok(classes.map(|rows| SampledArrays {
        points: PyArray1::from_vec(py, rows.points).unbind(),
        weights: PyArray1::from_vec(py, rows.weights).unbind(),
    }))
}

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct WeightSummary {
    mean_weight: f64,
    row_count: usize,
}

#[pyfunction]
#[pyo3(signature = (rows, *, start_point=0, end_point=usize::MAX))]
pub fn summarize_weights(
    py: Python,
    rows: SampledRows,
    start_point: usize,
    end_point: usize,
) -> PyResult<WeightSummary> {
    let view = rows.view()?;
    let summary = run(py, rows.points.len(), |_| view.summarize_weights(start_point..end_point))?;
    Ok(WeightSummary { mean_weight: summary.mean_weight, row_count: summary.row_count })
}

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct WeightTable {
    totals: Py<PyArray2<f64>>,
    mean_weights: Py<PyArray2<f64>>,
    row_counts: Py<PyArray2<f64>>,
}

#[pyfunction]
pub fn tabulate_weights(
    py: Python,
    sampled_rows: SampledClasses,
    edges: PyReadonlyArray1<i64>,
) -> PyResult<WeightTable> {
    let classes = view_classes(&sampled_rows)?;
    let edges = convert_edges(&edges)?;
    let table =
        run(py, count_rows(&sampled_rows), |job| metrics::WeightTable::new(job, classes, &edges))?;
    let convert_cells = |cells| {
        PyArray1::from_vec(py, cells).reshape([classes.len(), edges.len() - 1]).map(Bound::unbind)
    };
    Ok(WeightTable {
        totals: convert_cells(table.totals)?,
        mean_weights: convert_cells(table.mean_weights)?,
        row_counts: convert_cells(table.row_counts)?,
    })
}

#[pyclass(frozen, get_all, module = "oddsmith._oddsmith")]
pub struct AucVariance {
    effective_sizes: [f64; 2],
    variance: f64,
}

#[pyfunction]
#[pyo3(signature = (curve, *, auc, sampled_rows))]
pub fn compute_auc_variance(
    py: Python,
    curve: &Curve,
    auc: f64,
    sampled_rows: Option<SampledClasses>,
) -> PyResult<AucVariance> {
    let classes = sampled_rows.as_ref().map(view_classes).transpose()?;
    let row_count = count_rows(sampled_rows.iter().flatten());
    let result = curve.with_counts(py, |_, counts| {
        run(py, counts.point_count() + row_count, |job| {
            counts.compute_auc_variance(job, auc, classes)
        })
    })?;
    Ok(AucVariance { effective_sizes: result.effective_sizes, variance: result.variance })
}

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct Resampler(metrics::Resampler);

#[pymethods]
impl Resampler {
    #[new]
    #[pyo3(signature = (curve, *, sampled_rows))]
    fn new(py: Python, curve: &Curve, sampled_rows: Option<SampledClasses>) -> PyResult<Self> {
        let classes = sampled_rows.as_ref().map(view_classes).transpose()?;
        curve.run(py, |job, _, counts| metrics::Resampler::new(job, counts, classes)).map(Self)
    }

    #[pyo3(signature = (*, seed, resample_count))]
    fn draw_aucs(&self, py: Python, seed: u64, resample_count: usize) -> PyResult<Vec<f64>> {
        run(py, usize::MAX, |job| self.0.draw_aucs(job, seed, resample_count))
    }

    #[pyo3(signature = (thresholds, *, seed, index))]
    fn draw_curve(
        &self,
        py: Python,
        thresholds: PyReadonlyArray1<f64>,
        seed: u64,
        index: usize,
    ) -> PyResult<CurvePoints> {
        let thresholds = thresholds.as_slice()?;
        let points =
            run(py, self.0.point_count(), |job| self.0.draw_curve(job, seed, index, thresholds))?;
        Ok(CurvePoints::new(py, points))
    }
}
