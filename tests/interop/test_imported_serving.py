"""Imported pipelines and boosted models in rules, comparisons, Dask, plots and threads."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from plot_helpers import create_axes, find_line
from serving_cases import (
    NUMERIC_NAMES,
    generate_customers,
    make_catboost,
    make_customer_pipeline,
    make_lightgbm,
    make_xgboost,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.svm import LinearSVC
from support import assert_close, assert_equal, run_python

import oddsmith as od
import oddsmith.dask
import oddsmith.plot

TRAINING_FRAME, TRAINING_Y = generate_customers(300, seed=0)
FRAME, Y = generate_customers(400, seed=1)
# Each model has the labels 0 and 1, of which 1 is the first label of a rule.
SOURCES = {
    "lightgbm": lambda: make_customer_pipeline(make_lightgbm()),
    "xgboost": lambda: make_customer_pipeline(make_xgboost()),
    "catboost": lambda: make_catboost(cat_features=["plan"]),
    "calibrated": lambda: CalibratedClassifierCV(make_customer_pipeline(LinearSVC()), cv=2),
}
parametrize_sources = pytest.mark.parametrize("name", SOURCES)

SERVING_SCRIPT = """
import json, sys
for name in ["sklearn", "scipy", "pandas", "xgboost", "lightgbm", "catboost"]:
    sys.modules[name] = None
import oddsmith as od
records = json.loads(sys.argv[1])
rules = [od.load(path).at_prevalence(0.4) for path in sys.argv[2:]]
print(json.dumps([[rule.predict(records).tolist(), rule.predict_proba(records).tolist()]
                  for rule in rules]))
"""


@cache
def fit_source(name):
    return SOURCES[name]().fit(TRAINING_FRAME, (TRAINING_Y == "left").astype(int))


def fit_rule(model, calibration="platt"):
    costs = od.Costs(fp=1, fn=1.7)
    rule = od.DecisionRule(model, costs, calibration=calibration, pos_label="left", cv="prefit")
    return rule.fit(FRAME, Y)


@pytest.mark.parametrize("calibration", [None, "isotonic", "platt", "likelihood_ratio"])
@parametrize_sources
def test_rule_runs_imported_model_inside_its_plan(name, calibration, monkeypatch):
    source = fit_source(name)
    rule, expected = fit_rule(od.from_sklearn(source), calibration), fit_rule(source, calibration)
    calls, fit_type = [], type(rule.model_._fit)
    predict_values = fit_type.predict_values

    def record_call(fit, plan, *arguments):
        calls.append(plan)
        return predict_values(fit, plan, *arguments)

    monkeypatch.setattr(fit_type, "predict_values", record_call)
    rule, expected = rule.at_prevalence(0.3), expected.at_prevalence(0.3)
    tolerance = 2e-6 if name == "xgboost" else 1e-9
    assert_close(rule.predict_proba(FRAME), expected.predict_proba(FRAME), tolerance)
    assert_equal(rule.predict(FRAME), expected.predict(FRAME))
    assert calls == [rule._fit._probability_plan]


def test_compare_scores_imported_models_without_refitting():
    y = (Y == "left").astype(int)
    sources = {name: fit_source(name) for name in ("lightgbm", "catboost")}
    models = {name: od.from_sklearn(source) for name, source in sources.items()}
    comparison = od.compare(models | {"frozen": FrozenEstimator(sources["lightgbm"])}, FRAME, y)
    assert_close(comparison.proba["lightgbm"], comparison.proba["frozen"], 1e-9)


@parametrize_sources
def test_dask_scores_frames_with_text(name):
    model = od.from_sklearn(fit_source(name))
    for each in (model, fit_rule(model)):
        lazy = oddsmith.dask.predict_proba(each, dd.from_pandas(FRAME, npartitions=3))
        assert_equal(lazy.compute(), each.predict_proba(FRAME))


def test_dask_scores_arrays():
    X = FRAME[NUMERIC_NAMES].to_numpy(np.float32)
    model = od.from_sklearn(make_xgboost().fit(X, Y == "left"))
    lazy = oddsmith.dask.predict_proba(model, da.from_array(X, (150, 2)))
    assert_equal(lazy.compute(), model.predict_proba(X))


@parametrize_sources
def test_boundary_is_that_of_the_source(name):
    def compute_line(model):
        ax = oddsmith.plot.boundary(
            model, FRAME, Y == "left", thresholds=0.6, resolution=20, ax=create_axes()
        )
        return find_line(ax, "P(1)").get_xydata()

    expected = compute_line(fit_source(name))
    assert np.isfinite(expected).any()
    assert_close(compute_line(od.from_sklearn(fit_source(name))), expected, 1e-5)


@parametrize_sources
def test_threads_share_an_unpickled_rule(name):
    rule = fit_rule(od.from_sklearn(fit_source(name)))
    inputs = [FRAME, FRAME.astype({"visits": "f4"}), FRAME[:1], FRAME[:9].to_dict("records")] * 4
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(pickle.loads(pickle.dumps(rule)).predict_proba, inputs))
    for result, X in zip(results, inputs, strict=True):
        assert_equal(result, rule.predict_proba(X))


def test_saved_rules_predict_without_the_source_libraries(tmp_path):
    rules = {tmp_path / name: fit_rule(fit_source(name)) for name in SOURCES}
    for path, rule in rules.items():
        od.save(rule, path)
    queries = FRAME[:30]
    process = run_python("-c", SERVING_SCRIPT, queries.to_json(orient="records"), *rules)
    for (labels, proba), rule in zip(json.loads(process.stdout), rules.values(), strict=True):
        assert_equal(labels, rule.at_prevalence(0.4).predict(queries))
        assert_close(proba, rule.at_prevalence(0.4).predict_proba(queries), 1e-9)
