"""Every estimator passes scikit-learn's estimator checks."""

import warnings

import pytest
from sklearn.utils import estimator_checks
from sklearn.utils.estimator_checks import parametrize_with_checks

import oddsmith as od

pytestmark = pytest.mark.filterwarnings("ignore::oddsmith.SeparationWarning")

WEIGHT_EQUIVALENCE_CHECK = "check_sample_weight_equivalence_on_dense_data"
ESTIMATORS = [
    od.KNN(),
    od.LDA(),
    od.LDA(shrinkage=0.1),
    od.QDA(),
    od.QDA(shrinkage=0.1),
    od.NaiveBayes(),
    od.LogisticRegression(),
    od.LogisticRegression(l1=0.1, l2=0.1),
    od.DecisionTree(),
    od.RandomForest(10),
    od.DecisionRule(od.NaiveBayes()),
    od.Isotonic(),
    od.Platt(),
    od.LikelihoodRatio(),
]


def get_expected_failures(estimator):
    """Return the reason for each check that `estimator` fails by design, by check name."""
    if isinstance(estimator, od.LDA | od.QDA) and estimator.shrinkage is None:
        check_names = [
            "check_sample_weights_shape",
            "check_sample_weights_not_overwritten",
            WEIGHT_EQUIVALENCE_CHECK,
        ]
        return dict.fromkeys(check_names, "The check's data has a singular covariance matrix.")
    if isinstance(estimator, od.RandomForest):
        return {WEIGHT_EQUIVALENCE_CHECK: "Bootstrap samples count rows, not sample_weight."}
    if isinstance(estimator, od.DecisionRule):
        check_names = [
            "check_sample_weights_pandas_series",
            "check_sample_weights_not_an_array",
            "check_sample_weights_shape",
            "check_sample_weights_not_overwritten",
            "check_estimators_dtypes",
            "check_classifier_data_not_an_array",
            "check_classifiers_classes",
            "check_fit2d_1feature",
        ]
        return dict.fromkeys(check_names, "The check's labels require an explicit pos_label.")
    return {}


with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Estimator .* does not inherit|Can't test estimator")
    parametrize_checks = parametrize_with_checks(
        ESTIMATORS, expected_failed_checks=get_expected_failures, xfail_strict=True
    )


@parametrize_checks
def test_estimator_passes_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check_name",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_set_output_transform_polars",
    ],
)
def test_lda_passes_transformer_check(check_name):
    getattr(estimator_checks, check_name)("LDA", od.LDA())
