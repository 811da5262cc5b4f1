"""The dtype, memory layout and container of an array change neither results nor errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from properties.argument_domains import Domain, get_domain
from properties.argument_values import FLOAT_ELEMENTS, make_array_variants
from properties.calls import CALLS
from properties.invariants import flatten_numbers, ignore_data_warnings, raises_from_oddsmith
from properties.representations import representations
from properties.strategies import scale_example_count
from support import assert_equal

import oddsmith as od

pytestmark = ignore_data_warnings

# The array parameters of each call. `old` and `new` are priors, not data.
ARRAY_PARAMETERS = {
    call_name: parameters
    for call_name, call in CALLS.items()
    if (
        parameters := [
            parameter
            for parameter, value in call.arguments.items()
            if isinstance(value, np.ndarray) and parameter not in ("old", "new")
        ]
    )
}
parametrize_calls = pytest.mark.parametrize("call_name", ARRAY_PARAMETERS)

# A pandas index is ignored in every argument but these.
LABEL_INDEXED_PARAMETERS = {"cost_matrix", "mean"}


def assert_same_output(actual, expected):
    assert_equal(flatten_numbers(actual), flatten_numbers(expected))


def list_replacements(call_name, predicate):
    """Return the pairs of a parameter and a special float that satisfy a `Domain` predicate."""
    return [
        (parameter, value)
        for parameter in ARRAY_PARAMETERS[call_name]
        for value_name, value in FLOAT_ELEMENTS.items()
        if predicate(get_domain(call_name, parameter), value_name)
    ]


def draw_float_arrays(data, call_name, replacement):
    """Return the array arguments of the call, with `replacement` applied to one element."""
    arguments = CALLS[call_name].arguments
    arrays = {parameter: arguments[parameter].copy() for parameter in ARRAY_PARAMETERS[call_name]}
    if replacement is not None:
        parameter, value = replacement
        last_index = arrays[parameter].size - 1
        # The domain of `cov` describes a variance, not a covariance.
        index = last_index if parameter == "cov" else data.draw(st.integers(0, last_index))
        arrays[parameter].flat[index] = value
    return arrays


def draw_representations(data, arrays, excluded_containers):
    converted = {}
    for parameter, values in arrays.items():
        strategy = representations(values, excluded_containers.get(parameter, ()))
        argument = data.draw(strategy, label=parameter)
        if parameter in LABEL_INDEXED_PARAMETERS and isinstance(argument, pd.Series | pd.DataFrame):
            argument = argument.reset_index(drop=True)
        converted[parameter] = argument
    return converted


@parametrize_calls
@scale_example_count(0.06)
@given(st.data())
def test_valid_array_gives_the_same_result_in_any_representation(call_name, data):
    replacement = data.draw(st.sampled_from([None, *list_replacements(call_name, Domain.accepts)]))
    arrays = draw_float_arrays(data, call_name, replacement)
    # Trees accept NaN, but no function accepts a masked element.
    excluded = {name: ["masked"] for name, values in arrays.items() if np.isnan(values).any()}
    call = CALLS[call_name]
    assert_same_output(call.run(**draw_representations(data, arrays, excluded)), call.run(**arrays))


@parametrize_calls
@scale_example_count(0.04)
@given(st.data())
def test_invalid_array_is_rejected_in_any_representation(call_name, data):
    parameter, value = data.draw(st.sampled_from(list_replacements(call_name, Domain.rejects)))
    arrays = draw_float_arrays(data, call_name, (parameter, value))
    # A Decimal is exact, so it is a valid label where the same float is rejected as continuous.
    is_label = parameter in ("y", "y_true", "y_pred")
    excluded = {parameter: ["Decimal"]} if is_label and not np.isnan(value) else {}
    arguments = draw_representations(data, arrays, excluded)
    with raises_from_oddsmith(od.DataError):
        CALLS[call_name].invoke(**arguments)


@parametrize_calls
def test_zero_stride_array_gives_the_result_of_its_copy(call_name):
    """test_argument_validation.py covers the zero-stride arrays outside the domain."""
    call = CALLS[call_name]
    for parameter in ARRAY_PARAMETERS[call_name]:
        variants = make_array_variants(call.arguments[parameter])
        accepted_names = get_domain(call_name, parameter).names
        for name in sorted({"values:repeated_row", "values:repeated_column"} & accepted_names):
            view = variants[name]
            assert_same_output(call.run(**{parameter: view}), call.run(**{parameter: view.copy()}))


@pytest.mark.parametrize("model_type", [od.DecisionTree, od.RandomForest])
def test_trees_reject_masked_nan(model_type):
    arguments = CALLS["DecisionTree.fit"].arguments
    X = arguments["X"].copy()
    X[3, 1] = np.nan
    model = model_type().fit(X, arguments["y"])
    with raises_from_oddsmith(od.DataError, "X", "masked"):
        model.predict_proba(np.ma.masked_invalid(X))
    with raises_from_oddsmith(od.DataError, "X", "masked"):
        model.fit(np.ma.masked_invalid(X), arguments["y"])
