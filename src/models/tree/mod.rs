//! Decision trees (CART; Breiman et al., 1984) and random forests (Breiman, 2001). A decision tree
//! is scored as a forest of one tree.
//!
//! - `ranks` replaces each feature value by its rank, once for all trees.
//! - `grow` splits nodes. `split` and `categorical` search a feature for its best split, and
//!   `histogram` scores the candidates. `bootstrap` draws the rows of a forest's trees.
//! - The result is [`Trees`], the flat arrays that `nodes` defines. `prune` and `importance` read
//!   them.
//! - `forest` and `boosted` are the models that score trees. Both find the leaves of many rows with
//!   the `binned` kernel where that is faster, and otherwise descend the `packed` nodes.
//! - A forest with unequal sample weights grows on the relative `weights`, and its output passes
//!   through a `calibration`, unless its rows are a `count_table`.

mod binned;
mod boosted;
mod bootstrap;
mod calibration;
mod calibration_fit;
mod categorical;
mod count_table;
mod forest;
mod grow;
mod histogram;
mod importance;
mod nodes;
mod packed;
mod prune;
mod ranks;
mod split;
#[cfg(test)]
mod tests;
mod weights;

pub use boosted::{BoostedModel, LinearLeafArrays};
pub use bootstrap::InBagMasks;
pub use calibration::Calibration;
pub use calibration_fit::fit_calibration;
pub use count_table::is_count_table;
pub use forest::{Forest, ForestModel};
pub use grow::{ForestOptions, TreeOptions, grow_forest, grow_tree};
pub use histogram::Criterion;
pub use importance::compute_feature_importances;
pub use nodes::{ClassWeight, LEAF_FEATURE, Node, Tree, Trees};
pub use prune::{PruningPath, prune_tree};
pub use ranks::RankedData;
pub use weights::{ClassWeightSummary, factor_weights, has_unequal_weights};
