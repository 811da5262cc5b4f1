"""Numbers and user-supplied labels in printed output."""

import numpy as np
import pandas as pd
import pytest

import oddsmith as od
from oddsmith._utils.formatting import format_number, format_percent

X = pd.DataFrame({"two\nlines": np.arange(12.0), "other": np.arange(12) % 5})
Y = np.array(["no\tway"] * 5 + ["yes\nsir", "no\tway"] + ["yes\nsir"] * 5)
P = np.linspace(0.1, 0.9, 12)

PRINTABLE_FACTORIES = {
    "confusion_matrix": lambda X, y: od.confusion_matrix(y, y),
    "summary": lambda X, y: od.LogisticRegression(l2=1).fit(X, y).summary(),
    "tree": lambda X, y: od.DecisionTree().fit(X, y).to_text(),
    "compare": lambda X, y: od.compare({y[-1]: od.KNN(1)}, X, y, cv=2),
    "stream": lambda X, y: od.ScoreStream().update(P > 0.5, P, group=y),
    "report": lambda X, y: od.report(y, P, pos_label=y[-1], title=X.columns[0]),
}


@pytest.mark.parametrize("create_printable", PRINTABLE_FACTORIES.values(), ids=PRINTABLE_FACTORIES)
def test_control_characters_in_labels_are_escaped(create_printable):
    text = str(create_printable(X, Y))
    single_line_X = X.rename(columns={"two\nlines": "two lines"})
    reference_text = str(create_printable(single_line_X, np.char.replace(Y, "\n", " ")))
    assert len(text.splitlines()) == len(reference_text.splitlines())
    assert "\t" not in text
    assert "\\n" in text


@pytest.mark.parametrize(
    ("fraction", "expected"), [(1, "100%"), (0.99996, "99.996%"), (2e-6, "0.0002%")]
)
def test_percentage_is_not_rounded_to_0_or_100(fraction, expected):
    assert format_percent(fraction) == expected


@pytest.mark.parametrize(
    ("value", "expected"), [(0.9995, "0.9995"), (0.9999999, "0.9999999"), (999.7, "1,000")]
)
def test_number_is_rounded_but_not_to_one(value, expected):
    assert format_number(value) == expected
