//! Accumulates the AUC, the average precision and the Kolmogorov-Smirnov distance along a curve.

use super::curve::Point;

/// Added to the denominator of a precision. It is below the rounding error of any normal weight,
/// and avoids 0/0 where a weight has underflowed.
const DENOMINATOR_OFFSET: f64 = f64::MIN_POSITIVE;

#[derive(Clone, Copy)]
pub struct CurveSummary {
    pub auc: f64,
    pub average_precision: f64,
    /// The Kolmogorov-Smirnov distance, `max |tpr - fpr|`.
    pub ks: f64,
}

/// The unnormalized terms of a `CurveSummary`, over one segment of a curve.
pub struct AreaAccumulator {
    previous: Point,
    /// The last point of the entire curve.
    total: Point,
    /// Twice the trapezoidal area under (fp, tp).
    doubled_roc_area: f64,
    precision_area: f64,
    max_distance: f64,
}

impl AreaAccumulator {
    pub fn new(start: Point, total: Point) -> Self {
        Self {
            previous: start,
            total,
            doubled_roc_area: 0.0,
            precision_area: 0.0,
            max_distance: 0.0,
        }
    }

    #[inline(always)]
    pub fn add_point(&mut self, point: Point) {
        self.doubled_roc_area += (point.fp - self.previous.fp) * (point.tp + self.previous.tp);
        let precision = point.tp / (point.flagged() + DENOMINATOR_OFFSET);
        self.precision_area += (point.tp - self.previous.tp) * precision;
        let distance = (point.tp * self.total.fp - point.fp * self.total.tp).abs();
        self.max_distance = if distance > self.max_distance { distance } else { self.max_distance };
        self.previous = point;
    }
}

impl CurveSummary {
    /// Combines the consecutive `segments` of a curve. There must be at least one.
    pub fn from_segments(segments: &[AreaAccumulator]) -> Self {
        let Point { fp, tp } = segments[0].total;
        let doubled_roc_area: f64 = segments.iter().map(|segment| segment.doubled_roc_area).sum();
        let precision_area: f64 = segments.iter().map(|segment| segment.precision_area).sum();
        let max_distance = segments.iter().map(|segment| segment.max_distance).fold(0.0, f64::max);
        Self {
            auc: (doubled_roc_area / (2.0 * fp * tp)).min(1.0),
            average_precision: (precision_area / tp).clamp(0.0, 1.0),
            ks: max_distance / (fp * tp),
        }
    }
}
