"""`from_sklearn` for multinomial and Bernoulli naive Bayes, and `SGDClassifier`."""

import numpy as np
import pytest
from assertions import raises_naming
from serving_cases import assert_reproducible
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import BernoulliNB, MultinomialNB
from support import assert_close, assert_equal, generate_blobs

import oddsmith as od

MODELS = [
    MultinomialNB(alpha=0.3),
    MultinomialNB(fit_prior=False),
    BernoulliNB(),
    BernoulliNB(binarize=None),
    BernoulliNB(binarize=0.4),
    SGDClassifier("log_loss", alpha=0.1, random_state=0),
    SGDClassifier("log_loss", alpha=0.1, average=True, fit_intercept=False, random_state=0),
]


def assert_agreement(source, X, tolerance=1e-9):
    model = od.from_sklearn(source)
    assert_close(model.predict_proba(X), source.predict_proba(X), tolerance)
    assert_equal(model.predict(X), source.predict(X))
    return model


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("source", MODELS, ids=repr)
def test_model_agrees_with_source(source, class_count, tmp_path):
    X, y = generate_blobs(400, class_count=class_count)
    source.fit(np.clip(X / 4, 0, 1), np.array(list("abcd"))[y])
    assert_reproducible(assert_agreement(source, X), X, tmp_path)


@pytest.mark.parametrize("threshold", [0, 0.1, np.float64(0.1), 2])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bernoulli_binarizes_in_the_precision_of_the_source(threshold, dtype):
    X, y = generate_blobs(feature_count=3)
    source, center = BernoulliNB(binarize=threshold).fit(X, y), dtype(threshold)
    values = [center, np.nextafter(center, dtype(-9)), np.nextafter(center, dtype(9)), 1, -0.0]
    queries = np.random.default_rng(0).choice(np.array(values, dtype), (100, 3))
    assert_agreement(source, queries)
    assert_agreement(source, np.round(X).astype(int))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("source", MODELS[::2], ids=repr)
def test_non_finite_value_is_rejected(source, value):
    X, y = generate_blobs()
    model = od.from_sklearn(source.fit(np.clip(X, 0, 1), y))
    X[7, 2] = value
    with raises_naming(od.DataError, "column 2", row=7):
        model.predict_proba(X)


def test_one_vs_rest_follows_source_where_probabilities_saturate():
    X, y = generate_blobs(1000)
    source = SGDClassifier("log_loss", random_state=0).fit(X, y)
    source.intercept_ -= 715
    assert (source.predict_proba(X) == 1 / 3).all(axis=1).any()
    assert_agreement(source, np.r_[X, 100 * X])


@pytest.mark.parametrize("loss", ["hinge", "modified_huber"])
def test_other_sgd_loss_is_rejected(loss):
    with raises_naming(ValueError, "SGDClassifier", loss):
        od.from_sklearn(SGDClassifier(loss, random_state=0).fit(*generate_blobs()))


@pytest.mark.parametrize("model_type", [MultinomialNB, BernoulliNB])
def test_feature_probability_of_zero_is_rejected(model_type):
    with np.errstate(divide="ignore"):
        source = model_type(alpha=0).fit([[1, 0], [0, 1]], [0, 1])
    with raises_naming(ValueError, model_type.__name__, "alpha=0"):
        od.from_sklearn(source)
