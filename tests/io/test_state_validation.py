"""`load` validates the state in a file whose archive and digest are intact.

Each test replaces one value of a stored example and writes the file with a correct digest. The
tables select values by wildcard patterns for "Kind.key", with the names of docs/files.md. A column
of a structured array is "Kind.key.column", and a value nested in a field is "Kind.key[]".
"""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from assertions import raises_naming
from hypothesis import given
from hypothesis import strategies as st
from stored_examples import FILES_DIRECTORY, QUERY_FRAME, STORED_PATHS, compute_outputs
from support import assert_equal

import oddsmith as od
from oddsmith._io import archive
from oddsmith._io.values import Encoder

MAX_INT32 = 2**31 - 1
JSON_NAN = {"float": "nan"}
JSON_NUMBERS = [True, -1, 0, 1, 3, 2**31, 10**12, 10**30, 0.5, JSON_NAN]
NON_FINITE = [np.nan, np.inf]
POSITIVE = [1, 7, 127, MAX_INT32]
FINITE = [-1, 0, *POSITIVE]

# The fields that accept None, and those that accept values of several JSON types.
OPTIONAL_FIELDS = (
    "*.fit *.names *.priors *.out_of_bag *.calibration *.training_curve *.residuals *.standard "
    "*.linear_leaves"
)
UNION_FIELDS = (
    "*.given_priors *RuleFit.chooser *RuleFit.method *RuleFit.shifted_to StreamState.pos_label "
    "GaussianFit.shrinkage NotStored.parameter"
)
# Each table maps patterns, separated by spaces, to replacement values.
INVALID_VALUES = {
    "*.width Moments.classes Trained.classes": [-1, 0, 2**31, 10**12, 10**30, 0.5, JSON_NAN],
    "KnnFit.k *RuleFit.positive": [-1, 2**31, 10**12, 10**30, 0.5, JSON_NAN],
    "*.smoothing *.alpha *.largest_weight *.prevalence Costs.fp Costs.fn": [-1, JSON_NAN],
    "RatioFit.prevalence *RuleFit.shifted_to": [0, 1, 3],
    "*.tolerance *.zero_replacement": [-1, 1, JSON_NAN],
    "*.inverse_temperature *.score_scale": [-1, 0, JSON_NAN],
    "*.feature_indices[]": [None, -1, 2**31, 0.5],
    "*RuleFit.threshold Calibration.lowest": [JSON_NAN],
    "*.shape *.metric *.algorithm *.shrinkage_target LogisticFit.method Recipe.method": [""],
    "Trained.columns[] *.effects[] *.counts[]": [None, -1, 10**30, 0.5, "", [], JSON_NAN],
    "GaussianFit.shrinkage[]": [None, -1, 3, 10**30, "", [], JSON_NAN],
    "PlattFit.line[]": [None, 10**30, "", [], JSON_NAN],
    "Tree*.levels[] LogisticFit.levels[] StreamState.classes[] StreamState.groups[]": [[]],
}
VALID_VALUES = {
    "*Fit.smoothing *Fit.alpha Moments.largest_weight": [0, 3, 10**30, 0.5],
    "KnnFit.k Index.k": [1, 3],
    "*RuleFit.positive": [0, 1],
    "*.prevalence *RuleFit.shifted_to *RuleFit.threshold Costs.fp Costs.fn": [0.5],
    "Calibration.lowest Calibration.highest": [-1, 0, 0.5],
    "Roc.auc Roc.average_precision Roc.ks": JSON_NUMBERS,
    "*.by_distance *.classes_are_fixed *.separated *.is_guaranteed *.weighted": [True, False],
    "*.priors *.out_of_bag ForestFit.calibration *.training_curve *.residuals *.standard": [None],
    "NeighborIndex.names MultivariateNormal.names GaussianFit.given_priors": [None],
}
INVALID_ELEMENTS = {
    "*.roots *.nodes.feature *.nodes.entries *.codes *.bins *.bin_counts": [MAX_INT32],
    "*.nodes.left *.nodes.right": [0, 127, MAX_INT32],
    "TreesFit.entries.code": [7, 127, MAX_INT32],
    "TreesFit.entries.weight *.largest Moments.weights *.pairs *.fp *.tp": [-1, *NON_FINITE],
    "*.frequencies *.priors *.rates *.bin_weights": [-1, 7, 1e308, *NON_FINITE],
    "*.rows *.log_ratios ForestFit.calibration": [1e308, *NON_FINITE],
    "BoostedFit.entries.weight *.base_scores": [1e308, *NON_FINITE],
    "*.origins L*Fit.weights *.coefficients *.factor[]": NON_FINITE,
    "*.mean *.mean_high *.mean_low *.cov": NON_FINITE,
    "*.knots *.thresholds L*Fit.offsets *.effects[]": [np.nan],
    "*.pooled_densities *.ccp_alphas *.counts[] *.sums": [-1, np.nan],
}
VALID_ELEMENTS = {
    "*.nodes.weight *.nodes.impurity *.out_of_bag": [*FINITE, 1e308, *NON_FINITE],
    "*.nodes.threshold DensityFit.scales DensityFit.offsets": [*FINITE, 1e308, np.inf],
    "*.nodes.missing_right *.nodes.saw_missing *.n_leaves": [0, *POSITIVE],
    "*.pairs *.counts[] *.pooled_densities *.ccp_alphas": [*POSITIVE, 1e308],
    "Tree*.entries.weight ForestFit.entries.weight": [*POSITIVE, 1e308],
    "BoostedFit.entries.weight *.base_scores": FINITE,
    "Tree*.entries.code ForestFit.entries.code *.codes *.priors *.rates": [0, 1],
    "*.peaks *.centres L*Fit.offsets *.effects[] *.errors *.mean": [*FINITE, 1e308],
    "*.rows *.origins L*Fit.weights *.coefficients *.factor[] *.log_ratios": FINITE,
    "ForestFit.calibration": FINITE,
    "Moments.largest": [0, *POSITIVE],
    "Moments.weights": [7, 127, MAX_INT32],
    "Moments.mean_low": [-1, 0, 1, 7],
}
RESHAPES = {
    "drop last row": lambda array: array[:-1],
    "drop all rows": lambda array: array[:0],
    "add axis": lambda array: array[None],
    "duplicate rows": lambda array: np.r_[array, array],
    "transpose": np.transpose,
    "convert to int16": lambda array: np.zeros(array.shape, "i2"),
    "reverse rows": lambda array: array[::-1],
}
# The reshapes that leave a valid state. Row counts that no other field determines can change.
VALID_RESHAPES = {
    "*.out_of_bag": ["drop last row", "drop all rows", "duplicate rows"],
    "*.factor[]": ["drop all rows", "duplicate rows"],
    "KnnFit.codes": ["add axis"],
    "*.peaks *.rows *.mean *.n_leaves": ["convert to int16"],
    "*Fit.classes *.frequencies *.priors *.codes *.rows *.rates *.log_ratios *.origins "
    "*Fit.weights *.offsets *.errors *.peaks *.centres *.scales *.largest *.pairs "
    "*.mean_low *.ccp_alphas *.out_of_bag": ["reverse rows"],
}


@dataclass
class StoredValue:
    """A node in the JSON content of a stored example, or a column of the array that it names."""

    path: Path
    name: str
    location: tuple  # The keys and indices from the root of the content.
    node: Any = field(repr=False)
    column: str | None = None

    def matches(self, patterns):
        regex = "|".join(re.escape(pattern).replace(r"\*", r"\w*") for pattern in patterns.split())
        return re.fullmatch(regex, self.name) is not None

    def is_array(self):
        return isinstance(self.node, dict) and "array" in self.node

    def get_array(self):
        _, arrays = encode_example(self.path)
        return arrays[self.node["array"]]

    def select_column(self, array):
        return array if self.column is None else array[self.column]


@cache
def encode_example(path):
    """Return the JSON text and the arrays of a stored example, in the current format version."""
    encoder = Encoder()
    return json.dumps(encoder.encode(od.load(path))), encoder.arrays


def walk_content(path, node, name="", location=()):
    """Yield a `StoredValue` for each field below `node`, and for each item nested in a field."""
    if isinstance(node, dict) and "object" in node:
        kind, fields = node["object"]
        for key, child in fields.items():
            child_location = (*location, "object", 1, key)
            yield StoredValue(path, f"{kind}.{key}", child_location, child)
            yield from walk_content(path, child, f"{kind}.{key}", child_location)
    elif isinstance(node, dict):  # A type tag.
        for tag, child in node.items():
            yield from walk_content(path, child, name, (*location, tag))
    elif isinstance(node, list):
        for index, child in enumerate(node):
            yield StoredValue(path, f"{name}[]", (*location, index), child)
            yield from walk_content(path, child, name, (*location, index))


@cache
def list_stored_values():
    return [
        value
        for path in STORED_PATHS
        for value in walk_content(path, json.loads(encode_example(path)[0]))
    ]


def find_stored_value(file_name, name):
    """Return the last value called `name` in a stored example. In a container, that is a leaf."""
    path = FILES_DIRECTORY / file_name
    return [value for value in list_stored_values() if (value.path, value.name) == (path, name)][-1]


def list_stored_arrays():
    return [value for value in list_stored_values() if value.is_array() and value.get_array().size]


def list_stored_columns():
    """Return the unstructured arrays and the columns of the structured arrays."""
    columns = []
    for value in list_stored_arrays():
        column_names = value.get_array().dtype.names
        if column_names is None:
            columns.append(value)
            continue
        for column in column_names:
            name = f"{value.name}.{column}"
            columns.append(StoredValue(value.path, name, value.location, value.node, column))
    return columns


def join_table(table, stored_values):
    """Return each pair of a stored value and a replacement that `table` specifies."""
    cases = []
    for patterns, replacements in table.items():
        for pattern in patterns.split():
            matches = [value for value in stored_values if value.matches(pattern)]
            assert matches, f"No stored value matches {pattern!r}."
            cases += [(value, replacement) for value in matches for replacement in replacements]
    return cases


def is_number(node):
    return isinstance(node, int | float) or (isinstance(node, dict) and "float" in node)


def list_wrong_type_cases():
    """Return each field with each replacement of a JSON type that the field does not accept."""
    cases = []
    for value in list_stored_values():
        if value.name.endswith("[]") or value.matches(UNION_FIELDS):
            continue
        replacements = [{}]
        if value.node is not None and not value.matches(OPTIONAL_FIELDS):
            replacements.append(None)
        if not is_number(value.node):
            replacements += JSON_NUMBERS
        if not isinstance(value.node, str):
            replacements += ["", "pooled"]
        if not isinstance(value.node, list):
            replacements.append([])
        cases += [(value, replacement) for replacement in replacements]
    return cases


def list_invalid_reshape_cases():
    """Return each array with each reshape that changes its shape or dtype to an invalid one."""
    cases = []
    for value in list_stored_arrays():
        array = value.get_array()
        # The row count of a standalone index is arbitrary, unlike that of a KNN model.
        if value.path.stem == "index":
            continue
        valid_names = [
            name
            for patterns, names in VALID_RESHAPES.items()
            if value.matches(patterns)
            for name in names
        ]
        for name, reshape in RESHAPES.items():
            reshaped = reshape(array)
            has_same_layout = (reshaped.shape, reshaped.dtype) == (array.shape, array.dtype)
            if name not in valid_names and not has_same_layout:
                cases.append((value, name))
    return cases


def list_element_indices(value):
    """Return the flat indices to replace: of a tree's split nodes, or else of all elements."""
    array = value.get_array()
    if value.matches("*.nodes.*"):
        return np.flatnonzero(array["feature"] >= 0).tolist()
    return range(array.size)


def list_element_cases(table):
    """Return the cases of `table` whose replacement the dtype of the array can represent."""
    cases = []
    for value, element in join_table(table, list_stored_columns()):
        dtype = value.select_column(value.get_array()).dtype
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        if not np.isfinite(element) or element <= float(limits.max):
            cases.append((value, element))
    return cases


def write_with_node(path, value, replacement):
    text, arrays = encode_example(value.path)
    content = container = json.loads(text)
    *parent_keys, last_key = value.location
    for key in parent_keys:
        container = container[key]
    container[last_key] = replacement
    archive.write_archive(path, content, arrays)


def write_with_array(path, value, replacement):
    text, arrays = encode_example(value.path)
    archive.write_archive(path, json.loads(text), arrays | {value.node["array"]: replacement})


def write_with_element(path, value, index, element):
    array = value.get_array().copy()
    value.select_column(array).flat[index] = element
    write_with_array(path, value, array)


def assert_load_raises(path, *facts):
    with raises_naming(od.DataError, path, *facts):
        od.load(path)


def assert_loads_and_predicts(path):
    """Assert that every output can be computed, and that the probabilities are valid."""
    with np.errstate(all="ignore"):
        loaded = od.load(path)
        compute_outputs(loaded)
        if hasattr(loaded, "predict_proba"):
            proba = loaded.predict_proba(QUERY_FRAME)
            assert ((proba >= 0) & (proba <= 1)).all()
            np.testing.assert_allclose(proba.sum(axis=1), 1, rtol=0, atol=1e-12)


def sample_cases(list_cases):
    """Return a strategy that calls `list_cases` at first use instead of during test collection."""
    return st.deferred(lambda: st.sampled_from(list_cases()))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("state") / "model"


@given(sample_cases(list_wrong_type_cases))
def test_field_of_wrong_type_raises(path, case):
    write_with_node(path, *case)
    assert_load_raises(path)


@given(sample_cases(lambda: join_table(INVALID_VALUES, list_stored_values())))
def test_value_out_of_range_raises(path, case):
    write_with_node(path, *case)
    assert_load_raises(path)


@given(sample_cases(lambda: join_table(VALID_VALUES, list_stored_values())))
def test_value_in_range_gives_valid_outputs(path, case):
    write_with_node(path, *case)
    assert_loads_and_predicts(path)


@given(sample_cases(list_invalid_reshape_cases))
def test_array_of_inconsistent_shape_or_dtype_raises(path, case):
    value, reshape_name = case
    write_with_array(path, value, RESHAPES[reshape_name](value.get_array()))
    assert_load_raises(path)


@given(sample_cases(lambda: join_table(VALID_RESHAPES, list_stored_arrays())))
def test_array_of_consistent_shape_gives_valid_outputs(path, case):
    value, reshape_name = case
    write_with_array(path, value, RESHAPES[reshape_name](value.get_array()))
    assert_loads_and_predicts(path)


@given(sample_cases(lambda: list_element_cases(INVALID_ELEMENTS)), st.data())
def test_array_element_out_of_range_raises(path, case, data):
    value, element = case
    index = data.draw(st.sampled_from(list_element_indices(value)))
    write_with_element(path, value, index, element)
    assert_load_raises(path)


@given(sample_cases(lambda: list_element_cases(VALID_ELEMENTS)), st.data())
def test_array_element_in_range_gives_valid_outputs(path, case, data):
    value, element = case
    index = data.draw(st.sampled_from(list_element_indices(value)))
    write_with_element(path, value, index, element)
    assert_loads_and_predicts(path)


def test_class_frequencies_that_do_not_sum_to_one_raise(path):
    value = find_stored_value("version_1/tree.odd", "TreeFit.frequencies")
    write_with_array(path, value, value.get_array() / 2)
    assert_load_raises(path, "frequencies")


def test_covariance_element_near_overflow_gives_valid_outputs(path):
    value = find_stored_value("version_1/lda.odd", "Moments.scatter")
    for index in range(value.get_array().size):
        write_with_element(path, value, index, 1e308)
        assert_loads_and_predicts(path)


@pytest.mark.parametrize(
    ("file_stem", "name", "element", "fact"),
    [
        ("qda", "Moments.scatter", -1, "singular"),
        ("qda", "Moments.scatter", np.inf, "singular"),
        ("lda", "Moments.mean_high", 1e308, "float64"),
        ("naive_bayes", "GaussianFit.counts[]", np.inf, "float64"),
        ("wide_lda", "Moments.factor[]", 1e308, "singular"),
        ("nearly_collinear_qda", "ResidualColumns.coefficients", 1e308, "float64"),
        ("logistic", "LogisticFit.offsets", np.inf, "float64"),
        ("imported_linear", "LinearFit.weights", 1e308, "float64"),
        ("imported_bayes", "DensityFit.peaks", np.nan, "float64"),
        ("imported_bayes", "DensityFit.centres", np.nan, "float64"),
        ("imported_qda", "DensityFit.scales", np.nan, "float64"),
        ("imported_qda", "DensityFit.offsets", np.nan, "float64"),
    ],
)
def test_degenerate_element_raises_at_prediction(path, file_stem, name, element, fact):
    value = find_stored_value(f"version_2/{file_stem}.odd", name)
    write_with_element(path, value, 0, element)
    model = od.load(path)
    with np.errstate(all="ignore"), raises_naming(od.DataError, fact):
        model.predict_proba(QUERY_FRAME)


@pytest.mark.parametrize("priors", [-1, "", [], JSON_NAN, [0.5, 0.5, 3]], ids=str)
def test_invalid_priors_raise_at_prediction(path, priors):
    write_with_node(
        path, find_stored_value("version_2/lda.odd", "GaussianFit.given_priors"), priors
    )
    model = od.load(path)
    with raises_naming(ValueError, "priors"):
        model.predict_proba(QUERY_FRAME)


def test_estimator_without_fit_loads_as_unfitted(path):
    write_with_node(path, find_stored_value("version_2/lda.odd", "LDA.fit"), None)
    model = od.load(path)
    with raises_naming(od.NotFittedError, "LDA"):
        model.predict_proba(QUERY_FRAME)


def list_parameter_cases():
    """Return the value of each constructor parameter with each replacement."""
    # The location of a value is ("object", 1, "params", "dict", index of the pair, 1).
    parameters = [
        value
        for value in list_stored_values()
        if value.location[2] == "params" and value.location[5:] == (1,)
    ]
    return [(value, node) for value in parameters for node in [None, "", [], *JSON_NUMBERS]]


@given(sample_cases(list_parameter_cases))
def test_constructor_parameter_does_not_affect_outputs(path, case):
    value, replacement = case
    write_with_node(path, value, replacement)
    assert_equal(compute_outputs(od.load(path)), compute_outputs(od.load(value.path)))
