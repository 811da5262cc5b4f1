"""The HTML page and the notebook fragment of `report`."""

import html
import re
import runpy
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
from probability_samples import sample_predictions
from support import run_python

import oddsmith as od
from oddsmith import _oddsmith as core

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"
Y, P = sample_predictions(600, mean=-1)

WITHOUT_PLOT_EXTRA_SCRIPT = """
import sys

sys.modules.update(matplotlib=None, jinja2=None)

import oddsmith as od

report = od.report([0, 1], [0.2, 0.7])
print(report, report._repr_html_())
report.save_html(sys.argv[1])
"""


def test_report_with_figures_sorts_scores_once(monkeypatch):
    sort_spy = Mock(wraps=core.compute_curve)
    monkeypatch.setattr(core, "compute_curve", sort_spy)
    assert "<img" in od.report(Y, P, costs=od.Costs(fp=1, fn=4))._repr_html_()
    assert sort_spy.call_count == 1


def test_page_is_self_contained_and_escapes_user_text(tmp_path):
    label = "<b>遅$\\x^$"
    title = "</title><script>é</script> {{ 7 * 7 }}"
    report = od.report(np.where(Y, label, "ok"), P, pos_label=label, title=title)
    report.save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<b>|url\(|@import", page)
    unescaped_page = html.unescape(page)
    assert unescaped_page.count(title) == 2
    assert all(text in unescaped_page for text in report.to_dict()["meaning"].values())
    url_schemes = set(re.findall(r'(?:src|href)="(\w*)', page))
    assert url_schemes == {"data"}
    assert page.count("<img") == 7


def test_notebook_fragment_has_scoped_styles():
    fragment = od.report([0, 1], [0.5, 0.5], threshold=0.9)._repr_html_()
    assert "<body" not in fragment
    (stylesheet,) = re.findall("<style>(.*?)</style>", fragment, re.DOTALL)
    selectors = ",".join(re.findall(r"([^{}]+)\{", stylesheet)).split(",")
    assert {selector.split()[0] for selector in selectors} == {".oddsmith-report"}


def test_only_html_output_requires_plot_extra(tmp_path):
    process = run_python("-c", WITHOUT_PLOT_EXTRA_SCRIPT, tmp_path / "report.html", check=False)
    assert re.search("Sensitivity.*None$", process.stdout, re.DOTALL)
    assert 'pip install ".[plot]"' in process.stderr


def test_breast_cancer_example_writes_page(tmp_path, monkeypatch):
    output_path = tmp_path / "report.html"
    monkeypatch.setattr(sys, "argv", ["breast_cancer.py", str(output_path)])
    runpy.run_path(EXAMPLES_DIRECTORY / "breast_cancer.py")
    assert "malignant" in output_path.read_text(encoding="utf-8")
