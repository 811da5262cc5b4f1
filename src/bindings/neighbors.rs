//! Nearest neighbor search and classification.

use std::sync::Arc;

use bytemuck::Pod;
use numpy::{Element, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::arrays::{Array, MutableArray, OutputArray, Table, view_labels};
use super::enums::python_enum;
use super::plan::Model;
use super::runtime::run;
use crate::error::check_argument;
use crate::models::neighbors::{self, NeighborModel, Space, VoteParams};

python_enum!(Metric for neighbors::Metric { Euclidean, Manhattan, Chebyshev, Cosine });
python_enum!(Algorithm for neighbors::Algorithm { Auto, Brute, KdTree });
python_enum!(Loss for neighbors::Loss { Log, Brier, Error });

/// A rough count of the passes over the features that building an index takes.
const BUILD_PASS_COUNT: usize = 8;

/// Each column's mean, and the reciprocal of its standard deviation.
type Standardization = (Vec<f64>, Vec<f64>);

#[pyfunction]
pub fn compute_standardization(py: Python, x: Table) -> PyResult<Standardization> {
    let x = x.view()?;
    run(py, x.row_count() * x.column_count(), |job| neighbors::compute_standardization(job, &x))
}

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct Index {
    index: Arc<neighbors::Index>,
    #[pyo3(get)]
    metric: Metric,
    /// As requested, since `Auto` may select another algorithm on another machine.
    #[pyo3(get)]
    algorithm: Algorithm,
    #[pyo3(get)]
    k: usize,
}

#[pymethods]
impl Index {
    #[new]
    #[pyo3(signature = (x, *, metric, standardization, algorithm, k))]
    fn new(
        py: Python,
        x: Table,
        metric: Metric,
        standardization: Option<Standardization>,
        algorithm: Algorithm,
        k: usize,
    ) -> PyResult<Self> {
        let x = x.view()?;
        let space = Space::new(metric.into(), x.column_count(), standardization);
        let index = run(py, BUILD_PASS_COUNT * x.row_count() * x.column_count(), |job| {
            neighbors::Index::new(job, &x, space, algorithm.into(), k)
        })?;
        Ok(Self { index: index.into(), metric, algorithm, k })
    }

    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.index.row_count(), self.index.space().feature_count())
    }

    #[getter]
    fn uses_kd_tree(&self) -> bool {
        self.index.algorithm() == neighbors::Algorithm::KdTree
    }

    #[getter]
    fn standardization(&self) -> Option<Standardization> {
        self.index.space().standardization.clone()
    }

    fn export_rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if self.index.is_exact_in_f32() {
            self.export_rows_as(py, |value| value as f32)
        } else {
            self.export_rows_as(py, |value| value)
        }
    }

    fn query(
        &self,
        py: Python,
        queries: Table,
        mut distances: MutableArray,
        mut indices: MutableArray<i64>,
    ) -> PyResult<()> {
        let queries = queries.view()?;
        let k = distances.shape().last().copied().unwrap_or(0);
        let (distances, indices) = (distances.as_slice_mut()?, indices.as_slice_mut()?);
        run(py, queries.row_count() * self.index.estimate_cost(k) / 4, |job| {
            self.index.query(job, &queries, k, distances, indices)
        })
    }
}

impl Index {
    fn export_rows_as<'py, T: Element + Pod>(
        &self,
        py: Python<'py>,
        convert: fn(f64) -> T,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut rows = OutputArray::new(py, self.shape())?;
        self.index.export_rows(rows.as_mut_slice(), convert);
        Ok(rows.into_array().into_any())
    }
}

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct NeighborClassifier {
    classifier: Arc<neighbors::NeighborClassifier>,
    index: Arc<neighbors::Index>,
}

#[pymethods]
impl NeighborClassifier {
    #[new]
    #[pyo3(signature = (index, codes, *, class_count, is_distance_weighted, smoothing))]
    fn new(
        index: &Index,
        codes: Array,
        class_count: usize,
        is_distance_weighted: bool,
        smoothing: f64,
    ) -> PyResult<Self> {
        let (index, labels) = (Arc::clone(&index.index), view_labels(&codes)?);
        let params = VoteParams { is_distance_weighted, smoothing };
        let classifier = run(codes.py(), labels.row_count(), |_| {
            neighbors::NeighborClassifier::new(&index, labels, class_count, params)
        })?;
        Ok(Self { classifier: classifier.into(), index })
    }

    #[pyo3(signature = (*, k))]
    fn make_model(&self, k: usize) -> PyResult<Model> {
        check_argument(
            (1..=self.index.row_count()).contains(&k),
            "k must be from 1 to the row count",
        )?;
        let (index, classifier) = (Arc::clone(&self.index), Arc::clone(&self.classifier));
        Ok(Model::new(NeighborModel { index, classifier, k }))
    }

    #[pyo3(signature = (x, codes, *, ks, loss))]
    fn compute_leave_one_out_losses(
        &self,
        py: Python,
        x: Table,
        codes: Array,
        ks: Vec<usize>,
        loss: Loss,
    ) -> PyResult<Vec<f64>> {
        let (x, labels) = (x.view()?, view_labels(&codes)?);
        run(py, usize::MAX, |job| {
            self.classifier.compute_leave_one_out_losses(
                job,
                &self.index,
                (&x, labels),
                &ks,
                loss.into(),
            )
        })
    }
}
