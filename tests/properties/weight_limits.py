"""Which weights each metric supports, in exact arithmetic. See "Size limits" in conventions.md."""

from fractions import Fraction

MAX_TOTAL = 1e307
MAX_CLASS_RATIO = Fraction(1e240)
MIN_CURVE_CLASS_TOTAL = 1e-305
MIN_STREAM_TOTAL = 1e-300


def supports_mean(sample):
    """`log_loss` and `brier_score` normalize the weights, so any nonzero total is supported."""
    return sum(sample.class_totals) > 0


def supports_counts(sample):
    return 0 < sum(sample.class_totals) <= MAX_TOTAL


def supports_stream(sample):
    total = sum(sample.class_totals)
    return total == 0 or MIN_STREAM_TOTAL <= total <= MAX_TOTAL


def supports_auc(sample):
    smaller, larger = sorted(sample.class_totals)
    return smaller > 0 and larger <= smaller * MAX_CLASS_RATIO


def supports_average_precision(sample):
    negative_total, positive_total = sample.class_totals
    return supports_auc(sample) or negative_total == 0 < positive_total


def supports_diagnostics(sample):
    """`reliability` and `decompose` have the limits of a curve, but accept a single class."""
    totals = [total for total in sample.class_totals if total > 0]
    return (
        supports_counts(sample)
        and min(totals) >= MIN_CURVE_CLASS_TOTAL
        and max(totals) <= min(totals) * MAX_CLASS_RATIO
    )


def supports_curve(sample):
    return supports_auc(sample) and supports_diagnostics(sample)
