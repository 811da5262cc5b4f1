"""Results are invariant to row and column order, affine transforms, batch size and thread count."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import (
    TREE_MODELS,
    assert_close,
    assert_equal,
    generate_blobs,
    parametrize_models,
    use_threads,
)

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")


@st.composite
def blob_datasets(draw):
    """Draw training rows, labels, queries, and a random generator for further transforms."""
    feature_count = draw(st.integers(1, 19))
    class_count = draw(st.integers(2, 5))
    seed = draw(st.integers(0, 2**32 - 1))
    X, y = generate_blobs(draw(st.integers(200, 400)), feature_count, class_count, seed)
    rng = np.random.default_rng(seed)
    return X, y, rng.standard_normal((draw(st.integers(1, 70)), feature_count)), rng


@parametrize_models
@given(blob_datasets())
def test_model_is_invariant_to_row_and_column_order(model_factory, dataset):
    X, y, queries, rng = dataset
    X = X.round(1)  # Creates ties.
    assume(all(np.ptp(X[y == label], axis=0).all() for label in set(y)))
    model = model_factory()
    row_order = rng.permutation(len(X))
    column_order = rng.permutation(X.shape[1])
    if isinstance(model, TREE_MODELS):  # Tied splits go to the first column.
        column_order.sort()
    if isinstance(model, od.RandomForest):  # The bootstrap samples row indices.
        row_order.sort()
    permuted = model_factory().fit(X[row_order][:, column_order], y[row_order])
    expected = model.fit(X, y).predict_proba(queries)
    assert_close(permuted.predict_proba(queries[:, column_order]), expected, 1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_firth_is_invariant_to_row_order(seed):
    X, y = generate_blobs(250, 15, 2, seed)
    queries = generate_blobs(50, 15)[0] - 1
    forward = od.LogisticRegression(firth=True).fit(X, y)
    backward = od.LogisticRegression(firth=True).fit(X[::-1], y[::-1])
    assert_close(forward.predict_proba(queries), backward.predict_proba(queries), 1e-11)


@pytest.mark.parametrize("seed", [532, 1855, 2009])
def test_firth_does_not_stop_early_when_convergence_is_slow(seed):
    """For these seeds the last steps shrink slowly, so an early stop depends on the order."""
    rng = np.random.default_rng(seed)
    feature_count = rng.integers(1, 20)
    rng.integers(4)  # The seeds depend on this draw.
    X, y = generate_blobs(rng.integers(200, 400), feature_count, 2, seed)
    X = X.round(1)
    queries = rng.standard_normal((50, feature_count))
    row_order = rng.permutation(len(X))
    column_order = rng.permutation(feature_count)
    original = od.LogisticRegression(firth=True).fit(X, y)
    permuted = od.LogisticRegression(firth=True).fit(X[row_order][:, column_order], y[row_order])
    assert_close(
        permuted.predict_proba(queries[:, column_order]), original.predict_proba(queries), 1e-11
    )


@parametrize_models
@given(blob_datasets())
def test_model_is_invariant_to_column_scales_and_offsets(model_factory, dataset):
    X, y, queries, rng = dataset
    model = model_factory()
    needs_common_scale = isinstance(model, od.KNN) and not model.standardize
    scales = 10.0 ** rng.uniform(-100, 100, 1 if needs_common_scale else X.shape[1])
    offsets = rng.uniform(-1e3, 1e3, X.shape[1])
    transformed = model_factory().fit((X + offsets) * scales, y)
    expected = model.fit(X, y).predict_proba(queries)
    assert_close(transformed.predict_proba((queries + offsets) * scales), expected, 1e-8)


@parametrize_models
@given(blob_datasets(), st.integers(1, 30))
def test_predictions_are_invariant_to_batch_size(model_factory, dataset, batch_size):
    X, y, queries, _ = dataset
    model = model_factory().fit(X, y)
    batches = np.split(queries, range(batch_size, len(queries), batch_size))
    for predict in (model.predict_proba, model.predict_log_proba):
        assert_equal(np.vstack([predict(batch) for batch in batches]), predict(queries))


@parametrize_models
def test_model_is_invariant_to_thread_count(model_factory):
    X, y = generate_blobs(60_000, 11)

    def fit_and_predict(thread_count):
        with use_threads(thread_count):
            return model_factory().fit(X, y).predict_proba(X[:3000] + 0.1)

    expected = fit_and_predict(1)
    for thread_count in (2, 3, 8):
        assert_equal(fit_and_predict(thread_count), expected)


def test_metrics_are_invariant_to_thread_count():
    X, y = generate_blobs(700_000, 2, 2)
    p = 1 / (1 + np.exp(X[:, 0]))
    weights = abs(X[:, 1])

    def compute_results(thread_count):
        with use_threads(thread_count):
            metrics = (od.log_loss, od.brier_score, od.roc_auc, od.average_precision)
            return [
                *(metric(y, p, sample_weight=weights) for metric in metrics),
                od.roc(y, p, sample_weight=weights).tpr.tobytes(),
                od.confusion(y, p > 0.5, sample_weight=weights),
                od.tune_k(X[:3000], y[:3000]).scores.tobytes(),
            ]

    assert compute_results(1) == compute_results(2) == compute_results(7)
