"""Strategies for a model together with a dataset that it must fit and predict without an error.

Each model has the widest domain on which success follows from the input. test_extreme_datasets.py
lists the expected outcome of explicit datasets outside these domains.
"""

import numpy as np
from hypothesis import strategies as st
from properties.strategies import (
    MAX_FLOAT,
    SINGLE_SCALE_TRANSFORMS,
    TRANSFORMS,
    datasets,
    magnitudes,
    open_probabilities,
)

import oddsmith as od

MAX_NEIGHBOR_VALUE = 1e304
MAX_TREE_SMOOTHING = 1e300
# Up to 200 weights of this size stay below the limit of 1e307 on their total.
MAX_WEIGHT = 1e304
# A Gaussian or linear score is at most quadratic in the standardized features. It cannot overflow
# if all nonzero values are within this factor of 1, even where they differ only in the last bit.
MAX_BOUNDED_VALUE = 1e45
# So many rows make a singular class covariance vanishingly unlikely, even in a fold with ties.
FULL_RANK_CLASS_SIZE = 40

non_negative_floats = st.just(0.0) | magnitudes
tree_smoothings = non_negative_floats.map(lambda smoothing: min(smoothing, MAX_TREE_SMOOTHING))


def clip_magnitudes(values, low, high):
    """Clip the absolute value of each nonzero element to [low, high]."""
    return np.sign(values) * abs(values).clip(low, high)


def clip_features(dataset, low, high):
    X, queries = (clip_magnitudes(values, low, high) for values in (dataset.X, dataset.queries))
    return dataset._replace(X=X, queries=queries)


def clip_weights(dataset, low, high):
    if dataset.weights is None:
        return dataset
    return dataset._replace(weights=clip_magnitudes(dataset.weights, low, high))


def bound_features(dataset):
    return clip_features(dataset, 1 / MAX_BOUNDED_VALUE, MAX_BOUNDED_VALUE)


def bound_queries(dataset):
    """Limit each query to 1e90 times the largest training magnitude of its column."""
    with np.errstate(over="ignore"):
        limits = np.minimum(abs(dataset.X).max(axis=0) * MAX_BOUNDED_VALUE**2, MAX_FLOAT)
    return dataset._replace(queries=dataset.queries.clip(-limits, limits))


def add_opposite_labels(dataset):
    """Repeat every row with every label, so that no hyperplane separates the classes."""
    class_count = dataset.y.max() + 1
    shifts = [0, *range(class_count)]  # The original label is twice as frequent.
    return dataset._replace(
        X=np.tile(dataset.X, (len(shifts), 1)),
        y=np.concatenate([(dataset.y + shift) % class_count for shift in shifts]),
        weights=None if dataset.weights is None else np.tile(dataset.weights, len(shifts)),
    )


def has_weight(dataset):
    return dataset.weights is None or dataset.weights.any()


def unbounded_datasets(**options):
    """Any finite features, and any weights whose total is positive and does not overflow."""
    return (
        datasets(**options).filter(has_weight).map(lambda each: clip_weights(each, 0, MAX_WEIGHT))
    )


def neighbor_datasets(min_class_size=1, **options):
    return datasets(min_class_size=max(min_class_size, 2), weight_transforms={}, **options).map(
        lambda dataset: clip_features(dataset, 0, MAX_NEIGHBOR_VALUE)
    )


def single_scale_datasets(**options):
    """Columns of any scale, each without outliers."""
    strategy = datasets(feature_transforms=SINGLE_SCALE_TRANSFORMS, **options)
    return strategy.filter(has_weight).map(bound_queries)


def well_scaled_datasets(**options):
    """Either columns of any single scale, or columns with outliers of bounded magnitude."""
    bounded = datasets(**options).filter(has_weight).map(bound_features)
    return single_scale_datasets(**options) | bounded


def full_rank_datasets(min_class_size=1, **options):
    return single_scale_datasets(
        min_class_size=FULL_RANK_CLASS_SIZE, weight_transforms=SINGLE_SCALE_TRANSFORMS, **options
    )


def knn_models(is_standardized):
    return st.builds(
        od.KNN,
        st.integers(1, 3),
        metric=st.sampled_from(["euclidean", "manhattan", "chebyshev", "cosine"]),
        weights=st.sampled_from(["uniform", "distance"]),
        standardize=st.just(is_standardized),
        smoothing=non_negative_floats,
    )


def make_model_cases(**options):
    """Return strategies for (model, dataset) pairs, by name. `options` go to `datasets`."""
    gaussian_types = st.sampled_from([od.LDA, od.QDA])
    any_shrinkage = st.sampled_from([None, "auto"]) | open_probabilities
    effective_shrinkage = st.just("auto") | st.floats(1e-6, 1)
    moderate_weights = {name: TRANSFORMS[name] for name in ("identity", "ties")}
    flags = st.booleans()

    def build_gaussians(shrinkages):
        return st.builds(lambda model_type, s: model_type(shrinkage=s), gaussian_types, shrinkages)

    pairs = {
        "LDA": (st.builds(od.LDA, shrinkage=any_shrinkage), full_rank_datasets(**options)),
        "QDA": (st.builds(od.QDA, shrinkage=any_shrinkage), full_rank_datasets(**options)),
        # Shrinkage makes the covariance nonsingular for any number of rows.
        "Gaussian-shrinkage": (
            build_gaussians(effective_shrinkage),
            well_scaled_datasets(weight_transforms={}, **options),
        ),
        # A zero variance is replaced by one that is inversely proportional to the total weight.
        "NaiveBayes": (
            st.builds(od.NaiveBayes, covariance=st.sampled_from(["unbiased", "mle"])),
            well_scaled_datasets(weight_transforms=SINGLE_SCALE_TRANSFORMS, **options).map(
                lambda each: clip_weights(each, 0, MAX_BOUNDED_VALUE)
            ),
        ),
        "KNN": (knn_models(is_standardized=False), neighbor_datasets(**options)),
        "KNN-standardized": (
            knn_models(is_standardized=True),
            neighbor_datasets(**options).map(bound_queries),
        ),
        "Logistic": (
            st.builds(od.LogisticRegression, fit_intercept=flags),
            single_scale_datasets(weight_transforms=moderate_weights, **options),
        ),
        "Logistic-firth": (
            st.builds(od.LogisticRegression, firth=st.just(True), fit_intercept=flags),
            single_scale_datasets(
                weight_transforms=moderate_weights, **options | {"max_class_count": 2}
            ),
        ),
        # An L2 penalty that is not negligible makes the objective strongly convex.
        "Logistic-penalized": (
            st.builds(
                od.LogisticRegression,
                l1=non_negative_floats,
                l2=magnitudes.map(lambda l2: max(l2, 1e-3)),
            ),
            well_scaled_datasets(weight_transforms=moderate_weights, **options),
        ),
        # Overlapping classes of full rank have a unique optimum for any penalty and weight scale.
        "Logistic-overlapping": (
            st.builds(od.LogisticRegression, l1=non_negative_floats, l2=non_negative_floats),
            full_rank_datasets(**options).map(
                lambda each: add_opposite_labels(clip_weights(each, 0, 1e300))
            ),
        ),
        "Tree": (
            st.builds(
                od.DecisionTree,
                criterion=st.sampled_from(["gini", "entropy"]),
                ccp_alpha=non_negative_floats,
                smoothing=tree_smoothings,
            ),
            unbounded_datasets(**options),
        ),
        "Forest": (
            st.builds(od.RandomForest, st.just(3), smoothing=tree_smoothings, oob=flags),
            unbounded_datasets(**options),
        ),
    }
    return {name: st.tuples(*pair) for name, pair in pairs.items()}
