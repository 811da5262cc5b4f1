//! The model and link stages of an inference plan.
//!
//! A [`Model`] scores a block of rows and applies a link function. The two are fused, so that the
//! scores stay in registers. There are three kinds of model:
//!
//! - A [`Scorer`] computes log scores with one row in each SIMD lane (linear and Gaussian models).
//!   `tile_link` applies its link.
//! - Boosted trees compute the raw scores of a block. [`ScoreLink`] applies their link.
//! - Forests and nearest neighbors compute one row's probabilities at a time. `probability_rows`
//!   applies their link.

pub mod emulated_link;
mod level_effects;
mod linear;
mod model;
mod output;
mod precomputed;
pub mod probability_rows;
mod score_link;
mod scorer;
mod tile_link;

pub use level_effects::{LevelEffects, WithLevelEffects};
pub use linear::Linear;
pub use model::{Block, Model, Scratch};
pub use output::{Link, Output, TieBreak};
pub use precomputed::Precomputed;
pub use score_link::ScoreLink;
pub use scorer::Scorer;
