//! Compiles instructions to steps on registers, each of which holds a column of one block.
//!
//! Compilation drops the copies and the columns that no output or requirement needs, loads each
//! input at its first use, and reuses a register after its last one.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Operation;
use crate::data::{Column, Matrix};
use crate::error::{Error, Result, check_argument};
use crate::runtime::memory::check_available_memory;
use crate::runtime::{Job, split_range};

/// The values in all registers of a block: 256 KB, which fit in the L2 cache.
const BLOCK_VALUE_COUNT: usize = 1 << 15;
/// Bounds on the rows in a block. A model needs long blocks to amortize reading its parameters.
const MIN_BLOCK_SIZE: usize = 256;
const MAX_BLOCK_SIZE: usize = 2048;
/// The registers of a block never exceed this many values, 16 MB, unless it has one row.
const MAX_BLOCK_VALUE_COUNT: usize = 1 << 21;
/// Separates the registers by a cache line, so that a power of two does not map all to one set.
const REGISTER_PADDING: usize = 8;

/// Defines the column with the number `input_count` + the index of the instruction.
pub struct Instruction {
    pub operation: Operation,
    /// The numbers of earlier columns.
    pub arguments: Vec<usize>,
    /// Whether the result is rounded to `f32`.
    pub is_float32: bool,
}

/// A row that fails a requirement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub row: usize,
    pub instruction: usize,
}

enum Step {
    Load { input: usize, register: usize },
    Apply { operation: Operation, arguments: Vec<usize>, is_float32: bool, register: usize },
    Require { operation: Operation, instruction: usize, register: usize },
}

pub struct ColumnProgram {
    input_count: usize,
    steps: Vec<Step>,
    register_count: usize,
    output_registers: Vec<usize>,
}

/// Assigns registers to columns during compilation.
struct Allocator {
    registers: Vec<Option<usize>>,
    /// For each column, the number of reads that are not compiled yet.
    read_counts: Vec<usize>,
    free_registers: Vec<usize>,
    register_count: usize,
    steps: Vec<Step>,
}

impl Allocator {
    fn allocate_register(&mut self, column: usize) -> usize {
        let register = self.free_registers.pop().unwrap_or(self.register_count);
        self.register_count = self.register_count.max(register + 1);
        self.registers[column] = Some(register);
        register
    }

    /// Returns the register of `column`. Only an input can lack one, and is then loaded.
    fn get_register(&mut self, column: usize) -> usize {
        self.registers[column].unwrap_or_else(|| {
            let register = self.allocate_register(column);
            self.steps.push(Step::Load { input: column, register });
            register
        })
    }

    fn finish_read(&mut self, column: usize) {
        self.read_counts[column] -= 1;
        if self.read_counts[column] == 0 {
            self.free_registers.extend(self.registers[column]);
        }
    }
}

impl ColumnProgram {
    pub fn new(
        input_count: usize,
        mut instructions: Vec<Instruction>,
        outputs: &[usize],
    ) -> Result<Self> {
        let column_count = input_count + instructions.len();
        check_argument(
            input_count > 0
                && !outputs.is_empty()
                && outputs.iter().all(|&column| column < column_count)
                && (input_count..).zip(&instructions).all(|(column, instruction)| {
                    instruction.arguments.iter().all(|&argument| argument < column)
                }),
            "a program must have inputs and outputs, and read only columns that are defined",
        )?;
        check_available_memory(column_count.saturating_mul(4 * size_of::<Step>()))?;

        // A copy or a requirement is an alias of its argument.
        let mut originals = Vec::from_iter(0..column_count);
        for (column, instruction) in (input_count..).zip(&mut instructions) {
            instruction.arguments.iter_mut().for_each(|argument| *argument = originals[*argument]);
            let is_copy = instruction.operation == Operation::Copy && !instruction.is_float32;
            if is_copy || instruction.operation.is_requirement() {
                originals[column] = instruction.arguments[0];
            }
        }
        let mut read_counts = vec![0; column_count];
        outputs.iter().for_each(|&column| read_counts[originals[column]] += 1);
        for (index, instruction) in instructions.iter().enumerate().rev() {
            if read_counts[input_count + index] > 0 || instruction.operation.is_requirement() {
                instruction.arguments.iter().for_each(|&argument| read_counts[argument] += 1);
            }
        }

        let mut allocator = Allocator {
            registers: vec![None; column_count],
            read_counts,
            free_registers: Vec::new(),
            register_count: 0,
            steps: Vec::new(),
        };
        for (index, instruction) in instructions.into_iter().enumerate() {
            let Instruction { operation, arguments: columns, is_float32 } = instruction;
            if allocator.read_counts[input_count + index] == 0 && !operation.is_requirement() {
                continue;
            }
            let arguments = Vec::from_iter(columns.iter().map(|&j| allocator.get_register(j)));
            let step = if operation.is_requirement() {
                Step::Require { operation, instruction: index, register: arguments[0] }
            } else {
                let register = allocator.allocate_register(input_count + index);
                Step::Apply { operation, arguments, is_float32, register }
            };
            allocator.steps.push(step);
            columns.into_iter().for_each(|column| allocator.finish_read(column));
        }
        let output_registers =
            outputs.iter().map(|&column| allocator.get_register(originals[column])).collect();
        let Allocator { steps, register_count, .. } = allocator;
        Ok(Self { input_count, steps, register_count, output_registers })
    }

    pub fn input_count(&self) -> usize {
        self.input_count
    }

    pub fn output_count(&self) -> usize {
        self.output_registers.len()
    }

    /// Returns whether the outputs are the inputs, in order.
    pub fn is_identity(&self) -> bool {
        let loads_in_order = |(index, step): (usize, &Step)| matches!(*step, Step::Load { input, .. } if input == index);
        self.steps.iter().enumerate().all(loads_in_order)
            && self.output_registers.iter().copied().eq(0..self.input_count)
    }

    /// Estimates the number of values that transforming one row reads.
    pub fn estimate_row_work(&self) -> usize {
        self.steps.len()
    }

    /// Returns the most rows that [`Self::apply`] should be given.
    pub fn max_block_size(&self) -> usize {
        let size = (BLOCK_VALUE_COUNT / self.register_count).clamp(MIN_BLOCK_SIZE, MAX_BLOCK_SIZE);
        (size / MIN_BLOCK_SIZE * MIN_BLOCK_SIZE)
            .min(MAX_BLOCK_VALUE_COUNT / self.register_count)
            .max(1)
    }

    /// Returns the outputs for `rows` of `x`, as a view of `registers`.
    pub fn apply<'a>(
        &self,
        job: &Job,
        x: &Matrix,
        rows: Range<usize>,
        registers: &'a mut Vec<f64>,
    ) -> Result<Matrix<'a>> {
        let row_count = rows.len();
        if self.run_steps(job, x, rows, registers).is_some() {
            return Err(Error::InvalidValue);
        }
        if row_count == 1 {
            // Models read a row-major row faster than separate columns.
            let start = registers.len();
            for &register in &self.output_registers {
                registers.push(registers[register]);
            }
            return Ok(Matrix::F64 {
                values: &registers[start..],
                column_count: self.output_count(),
            });
        }
        let stride = compute_stride(row_count);
        let registers = &registers[..];
        let view_register =
            |&index: &usize| Column::from(&registers[index * stride..][..row_count]);
        Ok(Matrix::Columns(self.output_registers.iter().map(view_register).collect()))
    }

    /// Writes the row-major outputs for all rows of `x`.
    pub fn write_outputs(&self, job: &Job, x: &Matrix, outputs: &mut [f64]) -> Result<()> {
        check_argument(x.column_count() == self.input_count, "x has the wrong number of columns")?;
        let (mut registers, mut buffer) = (Vec::new(), Vec::new());
        let blocks = outputs.chunks_mut(self.max_block_size() * self.output_count());
        for (rows, block) in split_range(0..x.row_count(), self.max_block_size()).zip(blocks) {
            job.check_interrupt()?;
            let features = self.apply(job, x, rows.clone(), &mut registers)?;
            block.copy_from_slice(features.read(0..rows.len(), &mut buffer));
        }
        Ok(())
    }

    /// Returns the first row of `x` that fails a requirement.
    pub fn find_violation(&self, job: &Job, x: &Matrix) -> Result<Option<Violation>> {
        check_argument(x.column_count() == self.input_count, "x has the wrong number of columns")?;
        let mut registers = Vec::new();
        for rows in split_range(0..x.row_count(), self.max_block_size()) {
            job.check_interrupt()?;
            if let Some(violation) = self.run_steps(job, x, rows, &mut registers) {
                return Ok(Some(violation));
            }
        }
        Ok(None)
    }

    fn run_steps(
        &self,
        job: &Job,
        x: &Matrix,
        rows: Range<usize>,
        registers: &mut Vec<f64>,
    ) -> Option<Violation> {
        match rows.len() {
            // With a constant row count, each step compiles to scalar code without a loop.
            1 => self.run_block(x, rows.start, 1, registers),
            count => {
                dispatch!(job.simd_level, _ => self.run_block(x, rows.start, count, registers))
            }
        }
    }

    #[inline(always)]
    fn run_block(
        &self,
        x: &Matrix,
        start: usize,
        row_count: usize,
        registers: &mut Vec<f64>,
    ) -> Option<Violation> {
        let (rows, stride) = (start..start + row_count, compute_stride(row_count));
        registers.resize(self.register_count * stride, 0.0);
        let mut first_violation: Option<Violation> = None;
        for step in &self.steps {
            match *step {
                Step::Load { input, register } => {
                    let output = &mut registers[register * stride..][..row_count];
                    x.get_column(input).copy_rows(rows.clone(), output, 1);
                }
                Step::Require { ref operation, instruction, register } => {
                    let values = &registers[register * stride..][..row_count];
                    if let Some(offset) = operation.find_violation(values) {
                        let violation = Violation { row: rows.start + offset, instruction };
                        first_violation = first_violation.into_iter().chain([violation]).min();
                    }
                }
                Step::Apply { ref operation, ref arguments, is_float32, register } => {
                    let (before, rest) = registers.split_at_mut(register * stride);
                    let (output, after) = rest.split_at_mut(stride);
                    let (before, after) = (&*before, &*after);
                    let get_argument =
                        |index: usize| match arguments[index].checked_sub(register + 1) {
                            Some(offset) => &after[offset * stride..][..row_count],
                            None => &before[arguments[index] * stride..][..row_count],
                        };
                    let output = &mut output[..row_count];
                    operation.apply(get_argument, output);
                    if is_float32 {
                        output.iter_mut().for_each(|value| *value = f64::from(*value as f32));
                    }
                }
            }
        }
        first_violation
    }
}

/// Returns the distance between registers.
#[inline(always)]
fn compute_stride(row_count: usize) -> usize {
    if row_count == 1 { 1 } else { row_count.next_multiple_of(REGISTER_PADDING) + REGISTER_PADDING }
}
