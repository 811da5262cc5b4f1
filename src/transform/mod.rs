//! The transform stage of an inference plan, which computes a model's features from the columns.
//!
//! A [`ColumnProgram`] is a list of instructions, each of which applies an [`Operation`] to earlier
//! columns and defines a new one. It runs on a block of rows at a time, one instruction after
//! another, so each is a simple loop over a column in cache.

mod key_table;
mod operation;
mod program;
#[cfg(test)]
mod tests;

pub use operation::Operation;
pub use program::{ColumnProgram, Instruction, Violation};
