"""Smoke-test an installed oddsmith. Run it in a new environment without extras."""

import tempfile
from importlib import import_module
from importlib.resources import files
from pathlib import Path

import numpy as np

import oddsmith as od

od.show_config()

for name in (
    "py.typed",
    "_oddsmith.pyi",
    "_report/templates/page.html",
    "_report/templates/report.html",
):
    assert files("oddsmith").joinpath(name).is_file(), f"{name} is not installed"

# The Mahalanobis distance between the two normal classes is 2, so the optimal AUC is 0.92.
rng = np.random.default_rng(0)
y = rng.integers(2, size=4000)
X = rng.normal(size=(4000, 16)) + 0.5 * y[:, None]
X_train, X_test, y_train, y_test = X[:3000], X[3000:], y[:3000], y[3000:]

for model in (
    od.KNN(25),
    od.QDA(),
    od.NaiveBayes(),
    od.LogisticRegression(),
    od.RandomForest(30),
    od.LDA(),
):
    proba = model.fit(X_train, y_train).predict_proba(X_test)
    auc = od.roc_auc(y_test, proba)
    print(f"{model}: AUC {auc:.3f}")
    assert 0.85 < auc < 0.95
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.odd"
        od.save(model, path)
        np.testing.assert_array_equal(od.load(path).predict_proba(X_test), proba)

report_text = str(od.report(y_test, proba))
print(report_text)
assert "AUC" in report_text

for extra in ("plot", "dask"):
    try:
        import_module(f"oddsmith.{extra}")
    except ModuleNotFoundError as error:
        if f"[{extra}]" not in str(error):
            raise
        print(error)
    else:
        raise SystemExit(f"The extra {extra!r} is installed. Use an environment without it.")
