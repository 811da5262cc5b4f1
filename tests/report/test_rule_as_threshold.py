"""A fitted `DecisionRule` as the `threshold` argument of `report` and `decide`."""

import numpy as np
import pytest
from assertions import raises_naming
from support import assert_equal, generate_blobs

import oddsmith as od

X, LABEL_CODES = generate_blobs(300, 2, 2)
Y = np.array(["fraud", "ok"])[LABEL_CODES]
P = np.linspace(0, 1, 300)


@pytest.mark.parametrize(
    "threshold",
    [0.3, od.Costs(fp=1, fn=4), od.Roc.max_f1, lambda curve: curve.neyman_pearson(0.2)],
    ids=["number", "costs", "max_f1", "neyman_pearson"],
)
def test_report_and_decide_match_rule_predictions(threshold):
    fitted_rule = od.DecisionRule(od.LDA(), threshold, pos_label="fraud").fit(X, Y)
    for rule in (fitted_rule, fitted_rule.at_prevalence(0.2)):
        p = rule.probability(X, "fraud")
        predicted = rule.predict(X)
        report = od.report(Y, p, threshold=rule)
        assert report.threshold == rule.threshold_
        assert report.inclusive == rule.inclusive_
        assert report.confusion == od.confusion(Y, predicted, pos_label="fraud")
        assert report.costs == (threshold if isinstance(threshold, od.Costs) else None)
        assert_equal(od.decide(p, rule), predicted == "fraud")


def test_report_rejects_unfitted_rule():
    rule = od.DecisionRule(od.LDA(), pos_label="fraud")
    with raises_naming(od.NotFittedError, "DecisionRule"):
        od.report(Y, P, pos_label="fraud", threshold=rule)


def test_report_rejects_rule_with_different_pos_label():
    rule = od.DecisionRule(od.LDA(), pos_label="fraud").fit(X, Y)
    with raises_naming(od.DataError, "pos_label", "'ok'", "'fraud'"):
        od.report(Y, P, pos_label="ok", threshold=rule)
