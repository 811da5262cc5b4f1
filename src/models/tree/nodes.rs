//! Fitted trees as flat arrays: the nodes, the class weights of the leaves, and the levels of the
//! categorical splits.

use bytemuck::{Pod, Zeroable};

use crate::error::{Error, Result, check_argument};
use crate::runtime::Job;

/// The `feature` of a leaf.
pub const LEAF_FEATURE: i32 = -1;

pub(super) const INVALID_CHILD: &str = "each node must be a root or the child of exactly one split";

/// A split or a leaf. A field that belongs to another kind of node is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Node {
    /// Numeric split: a row goes right if its value exceeds this.
    pub threshold: f64,
    /// Leaf: the mean sample weight of its bootstrap draws, divided by that of all rows. It is 0
    /// unless the tree belongs to a forest with unequal weights.
    pub vote_weight: f64,
    /// The total weight of the training rows in the node.
    pub weight: f64,
    pub impurity: f64,
    /// The index of a split's feature, or [`LEAF_FEATURE`].
    pub feature: i32,
    /// Split: the index of the left child minus the index of this node.
    pub left_offset: u32,
    /// Split: the index of the right child minus the index of this node.
    pub right_offset: u32,
    /// Leaf: the number of its elements in `class_weights`.
    pub class_count: u32,
    /// Split: the number of its elements in `split_levels`, which is 0 if it is numeric.
    pub level_count: u32,
    /// Numeric split: 1 if NaN goes right.
    pub is_missing_right: u16,
    /// Numeric split: 1 if its training rows contained NaN. Otherwise NaN goes to the heavier
    /// child.
    pub has_missing: u16,
}

impl Node {
    pub(super) fn new_leaf(weight: f64, impurity: f64, class_count: usize) -> Self {
        let class_count = class_count as u32;
        Self { weight, impurity, feature: LEAF_FEATURE, class_count, ..Self::zeroed() }
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.feature == LEAF_FEATURE
    }

    pub(super) fn has_vote_weight(&self) -> bool {
        self.is_leaf() && self.vote_weight > 0.0
    }

    /// Returns the indices of the left and right children, if the node at `index` is a split.
    pub(super) fn get_children(&self, index: usize) -> Option<[usize; 2]> {
        (!self.is_leaf())
            .then(|| [index + self.left_offset as usize, index + self.right_offset as usize])
    }
}

/// The total weight of one class's training rows in a leaf.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct ClassWeight {
    pub class_index: u64,
    pub weight: f64,
}

/// One tree, with its root at index 0. The arrays are as in [`Trees`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub class_weights: Vec<ClassWeight>,
    pub split_levels: Vec<u64>,
}

/// The edge from a split to a child that has not been added yet.
#[derive(Clone, Copy)]
pub(super) enum ParentEdge {
    Root,
    Left { parent: usize },
    Right { parent: usize },
}

impl Tree {
    pub fn as_trees(&self) -> Trees<'_> {
        let Self { nodes, class_weights, split_levels } = self;
        Trees { roots: &[0], nodes, class_weights, split_levels }
    }

    pub(super) fn count_bytes(&self) -> usize {
        size_of_val(&self.nodes[..])
            + size_of_val(&self.class_weights[..])
            + size_of_val(&self.split_levels[..])
    }

    pub(super) fn clear(&mut self) {
        self.nodes.clear();
        self.class_weights.clear();
        self.split_levels.clear();
    }

    /// Points `edge` at the next node to be pushed.
    pub(super) fn link_next_node(&mut self, edge: ParentEdge) {
        let child = self.nodes.len();
        match edge {
            ParentEdge::Root => {}
            ParentEdge::Left { parent } => self.nodes[parent].left_offset = (child - parent) as u32,
            ParentEdge::Right { parent } => {
                self.nodes[parent].right_offset = (child - parent) as u32;
            }
        }
    }

    /// Appends the nodes of `subtree`, and points `edge` at its root.
    pub(super) fn append_subtree(&mut self, edge: ParentEdge, subtree: Self) {
        self.link_next_node(edge);
        self.nodes.extend(subtree.nodes);
        self.class_weights.extend(subtree.class_weights);
        self.split_levels.extend(subtree.split_levels);
    }
}

/// The concatenated arrays of one or more trees. They may come from a file, so no index is trusted.
#[derive(Clone, Copy)]
pub struct Trees<'a> {
    /// The index in `nodes` of each tree's root.
    pub roots: &'a [u32],
    pub nodes: &'a [Node],
    /// The classes of each leaf, in the order of `nodes`.
    pub class_weights: &'a [ClassWeight],
    /// The ascending codes of the levels that each categorical split sends right, in the order of
    /// `nodes`.
    pub split_levels: &'a [u64],
}

/// The data that only a leaf has, or only a split.
pub(super) enum NodeKind<'a> {
    Leaf { class_weights: &'a [ClassWeight] },
    Split { children: [usize; 2], levels: &'a [u64] },
}

/// Random access to the class weights and levels of each node.
pub(super) struct NodeLookup<'a> {
    trees: Trees<'a>,
    /// For each node, the number of elements that belong to earlier nodes of its kind.
    starts: Vec<usize>,
}

impl<'a> NodeLookup<'a> {
    pub fn new(trees: Trees<'a>) -> Self {
        let mut class_weight_end = 0;
        let mut level_end = 0;
        let advance_end = |node: &Node| {
            let (end, count) = if node.is_leaf() {
                (&mut class_weight_end, node.class_count)
            } else {
                (&mut level_end, node.level_count)
            };
            std::mem::replace(end, *end + count as usize)
        };
        Self { trees, starts: trees.nodes.iter().map(advance_end).collect() }
    }

    /// `index` must be less than the number of nodes.
    #[inline]
    pub fn get_kind(&self, index: usize) -> Result<NodeKind<'a>> {
        let node = &self.trees.nodes[index];
        let start = self.starts[index];
        match node.get_children(index) {
            None => (self.trees.class_weights.get(start..start + node.class_count as usize))
                .map(|class_weights| NodeKind::Leaf { class_weights })
                .ok_or(Error::InvalidArgument(
                    "a leaf's class_count exceeds the length of class_weights",
                )),
            Some(children) => (self.trees.split_levels)
                .get(start..start + node.level_count as usize)
                .map(|levels| NodeKind::Split { children, levels })
                .ok_or(Error::InvalidArgument(
                    "a split's level_count exceeds the length of split_levels",
                )),
        }
    }
}

/// A node during [`Trees::visit_breadth_first`]. Its position is the number of earlier visits.
pub(super) struct Visit<'a> {
    pub node: &'a Node,
    pub kind: NodeKind<'a>,
    pub position: usize,
    /// The position of a split's left child. The right child follows it.
    pub left_position: usize,
}

impl<'a> Trees<'a> {
    /// Visits each tree in breadth-first order, and returns the positions of the roots. Fails
    /// unless every node is reached exactly once.
    pub(super) fn visit_breadth_first(
        self,
        job: &Job,
        mut visit_node: impl FnMut(Visit<'a>) -> Result<()>,
    ) -> Result<Vec<u32>> {
        let lookup = NodeLookup::new(self);
        let mut is_visited = vec![false; self.nodes.len()];
        let mut root_positions = Vec::with_capacity(self.roots.len());
        let mut queue = Vec::new();
        let mut position = 0;
        for &root in self.roots {
            job.check_interrupt()?;
            let root_position = position;
            root_positions.push(root_position as u32);
            queue.clear();
            queue.push(root as usize);
            while let Some(&index) = queue.get(position - root_position) {
                check_argument(is_visited.get(index) == Some(&false), INVALID_CHILD)?;
                is_visited[index] = true;
                let kind = lookup.get_kind(index)?;
                let left_position = root_position + queue.len();
                if let NodeKind::Split { children, .. } = kind {
                    queue.extend(children);
                }
                visit_node(Visit { node: &self.nodes[index], kind, position, left_position })?;
                position += 1;
            }
        }
        check_argument(position == self.nodes.len(), INVALID_CHILD)?;
        Ok(root_positions)
    }
}
