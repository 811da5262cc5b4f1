//! The transform stage of a plan.

use std::sync::Arc;

use numpy::ndarray::Ix2;
use numpy::{PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use super::arrays::{OutputArray, Table};
use super::runtime::run;
use crate::error::{Error, Result};
use crate::transform::{self, Instruction, Operation};

#[pyclass(frozen, module = "oddsmith._oddsmith")]
pub struct ColumnProgram(pub Arc<transform::ColumnProgram>);

#[pymethods]
impl ColumnProgram {
    #[new]
    #[pyo3(signature = (
        *, input_count, operations, argument_counts, arguments, parameter_counts, parameters,
        is_float32, outputs
    ))]
    #[expect(clippy::too_many_arguments)]
    fn new(
        input_count: usize,
        operations: Vec<u32>,
        argument_counts: Vec<usize>,
        arguments: Vec<usize>,
        parameter_counts: Vec<usize>,
        parameters: PyReadonlyArray1<f64>,
        is_float32: Vec<bool>,
        outputs: Vec<usize>,
    ) -> PyResult<Self> {
        let (mut arguments, mut parameters) = (&arguments[..], parameters.as_slice()?);
        let counts = argument_counts.into_iter().zip(parameter_counts);
        let instructions = operations.into_iter().zip(counts).zip(is_float32).map(
            |((code, (argument_count, parameter_count)), is_float32)| {
                let parameters = take_items(&mut parameters, parameter_count)?;
                Ok(Instruction {
                    operation: Operation::new(code, argument_count, parameters)?,
                    arguments: take_items(&mut arguments, argument_count)?.to_vec(),
                    is_float32,
                })
            },
        );
        let instructions = instructions.collect::<Result<_>>()?;
        Ok(Self(Arc::new(transform::ColumnProgram::new(input_count, instructions, &outputs)?)))
    }

    #[getter]
    fn is_identity(&self) -> bool {
        self.0.is_identity()
    }

    fn transform<'py>(&self, py: Python<'py>, x: Table) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let x = x.view()?;
        let mut array = OutputArray::<f64, Ix2>::new(py, [x.row_count(), self.0.output_count()])?;
        let (outputs, work) = (array.as_mut_slice(), x.row_count() * self.0.estimate_row_work());
        run(py, work, |job| self.0.write_outputs(job, &x, outputs))?;
        Ok(array.into_array())
    }

    fn find_violation(&self, py: Python, x: Table) -> PyResult<Option<(usize, usize)>> {
        let x = x.view()?;
        let work = x.row_count() * self.0.estimate_row_work();
        let violation = run(py, work, |job| self.0.find_violation(job, &x))?;
        Ok(violation.map(|violation| (violation.instruction, violation.row)))
    }
}

fn take_items<'a, T>(items: &mut &'a [T], count: usize) -> Result<&'a [T]> {
    items.split_off(..count).ok_or(Error::InvalidArgument("a count exceeds its array's length"))
}
