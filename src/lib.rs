//! The Rust core of oddsmith: every loop over rows.
//!
//! The modules are layers, declared from the lowest to the highest. Each imports only from those
//! declared before it, which `tests/test_rust_layers.py` enforces.

pub mod error;

pub mod runtime;

pub mod simd;

pub mod math;

pub mod data;

pub mod stats;

pub mod predict;

pub mod transform;

pub mod models;

pub mod metrics;

pub mod calibration;

pub mod decision;

pub mod plan;

#[cfg(feature = "python")]
mod bindings;
