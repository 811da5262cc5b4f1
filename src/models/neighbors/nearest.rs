//! Collects the points that are at most as far as the k-th nearest row, including ties.

use super::duplicates::PointMembers;
use super::retain_branchless;

#[derive(Clone, Copy)]
pub struct Neighbor {
    pub distance: f64,
    pub point: usize,
}

/// The result of one query.
#[derive(Clone, Copy)]
pub enum Neighbors<'a> {
    /// By ascending distance.
    Points(&'a [Neighbor]),
    /// All indexed rows tie at `ZERO_VECTOR_DISTANCE`. Listing them would cost a pass per query.
    AllRows,
}

/// The number of rows to find, and the relative gap within which further rows tie with the last.
#[derive(Clone, Copy, Default)]
pub struct SearchRequest {
    pub k: usize,
    pub tolerance: f64,
}

#[derive(Clone, Default)]
pub struct NeighborCollector {
    pub request: SearchRequest,
    /// No point beyond this distance can be a neighbor.
    pub radius: f64,
    /// By ascending distance up to `sorted_count`. The order of equal distances is unspecified.
    pub neighbors: Vec<Neighbor>,
    sorted_count: usize,
}

impl NeighborCollector {
    pub fn reset(&mut self, request: SearchRequest) {
        (self.request, self.radius, self.sorted_count) = (request, f64::INFINITY, 0);
        self.neighbors.clear();
        self.neighbors.reserve(request.k.min(1024));
    }

    #[inline(always)]
    pub fn insert(&mut self, distance: f64, point: usize) {
        if distance <= self.radius {
            self.neighbors.push(Neighbor { distance, point });
        }
    }

    /// Sorts the inserted points, shrinks the radius, and drops the points beyond it.
    pub fn sort_and_prune(&mut self, members: &PointMembers) {
        if self.neighbors.len() == self.sorted_count {
            return;
        }
        self.neighbors.sort_unstable_by_key(|neighbor| neighbor.distance.to_bits());
        let mut row_count = 0;
        let reaches_k = |neighbor: &&Neighbor| {
            row_count += members.count_rows(neighbor.point);
            row_count >= self.request.k
        };
        if let Some(kth) = self.neighbors.iter().find(reaches_k) {
            self.radius = kth.distance * (1.0 + self.request.tolerance);
        }
        retain_branchless(&mut self.neighbors, |neighbor| neighbor.distance <= self.radius);
        self.sorted_count = self.neighbors.len();
    }
}
