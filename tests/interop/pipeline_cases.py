"""Random data sets and scikit-learn preprocessors, for comparing an import with its source."""

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

NUMERIC_NAMES = ["a", "b", "c"]
CATEGORICAL_NAMES = ["plan", "city", "grade"]
LEVEL_PROBABILITIES = [0.4, 0.3, 0.2, 0.06, 0.04]


def choose(rng, *options):
    return options[rng.integers(len(options))]


def generate_frame(rng, row_count, dtypes, *, has_unseen_levels=False):
    """Return gridded numbers, text with NaN and None, integer levels and a date, with labels."""
    grid = rng.integers(-20, 21, (row_count, 3))
    frame = pd.DataFrame({"date": np.arange(row_count).astype("datetime64[D]")})
    for name, values, dtype in zip(NUMERIC_NAMES, grid.T, dtypes, strict=True):
        if np.dtype(dtype).kind == "f":
            frame[name] = np.where(rng.random(row_count) < 0.1, np.nan, values / 10).astype(dtype)
        else:
            frame[name] = values.astype(dtype)
    codes = rng.choice(5, (3, row_count), p=LEVEL_PROBABILITIES)
    if has_unseen_levels:
        codes[rng.random(codes.shape) < 0.1] = 5
    plans = np.array(["free", np.nan, "gold", None, "é", "Gold"], object)
    frame["plan"] = pd.Series(plans[codes[0]], dtype=object)
    frame["city"] = np.array(["x", "y", np.nan, "z", "", "w"], object)[codes[1]]
    frame["grade"] = np.array([3, 1, 7, -2, 0, 4])[codes[2]]
    return frame, (grid[:, 0] // 8 + codes.sum(axis=0) + (rng.random(row_count) < 0.2)) % 3


def to_polars(frame):
    columns = {
        name: column.to_numpy()
        if column.dtype.kind in "fi"
        else [value if isinstance(value, str) else None for value in column]
        for name, column in frame.items()
    }
    return pl.DataFrame(columns, schema_overrides={"date": pl.String})


def draw_scaler(rng, *, is_sparse=False):
    is_centered, flag = rng.random() < 0.7 and not is_sparse, bool(rng.random() < 0.7)
    scalers = [
        StandardScaler(with_mean=is_centered, with_std=flag),
        RobustScaler(with_centering=is_centered, with_scaling=flag, unit_variance=flag),
        MaxAbsScaler(),
    ]
    if "clip" in scalers[-1].get_params():
        scalers[-1].set_params(clip=flag)
    return choose(rng, *scalers, *[MinMaxScaler((-0.3, 1.1), clip=flag)] * (not is_sparse))


def draw_numeric_steps(rng):
    strategy = choose(rng, "mean", "median", "most_frequent", "constant")
    imputer = SimpleImputer(strategy=strategy, fill_value=-1, add_indicator=rng.random() < 0.5)
    return choose(
        rng,
        [imputer],
        [imputer, draw_scaler(rng)],
        [draw_scaler(rng), imputer],
        [VarianceThreshold(), draw_scaler(rng), imputer],
        [imputer, SelectKBest(k=2), draw_scaler(rng), draw_scaler(rng)],
    )


def draw_encoder(rng, *, is_sparse):
    grouping = choose(rng, {}, {"min_frequency": 0.1}, {"max_categories": 2})
    dtype = choose(rng, np.float64, np.float32, np.int8)
    one_hot = OneHotEncoder(
        drop=choose(rng, None, "first", "if_binary"),
        handle_unknown=choose(rng, "ignore", "infrequent_if_exist", "warn"),
        sparse_output=is_sparse,
        dtype=dtype,
        **grouping,
    )
    ordinal = OrdinalEncoder(
        handle_unknown="use_encoded_value",
        unknown_value=-1,
        encoded_missing_value=-2,
        dtype=dtype,
        **grouping,
    )
    return choose(rng, one_hot, one_hot, ordinal, TargetEncoder(cv=2))


def draw_preprocessor(rng, *, has_pandas_input=True):
    """Return steps that turn a frame of `generate_frame` into numbers without NaN."""
    output = choose(rng, "default", "default", "pandas", "polars")
    is_sparse = output == "default" and bool(rng.random() < 0.5)
    text_imputer = SimpleImputer(strategy="constant", fill_value="gap")
    numeric_columns = choose(
        rng,
        NUMERIC_NAMES,
        [3, 1, 2],
        slice(1, 4),
        [False, True, True, True, False, False, False],
        make_column_selector("^[abc]$") if has_pandas_input else slice(-6, -3),
    )
    text_steps = [choose(rng, text_imputer, "passthrough"), draw_encoder(rng, is_sparse=is_sparse)]
    if output == "polars":  # polars cannot hold text with NaN.
        text_steps = text_steps[1:]
    categorical = ColumnTransformer(
        [("text", make_pipeline(*text_steps), ["plan", "city"])],
        remainder=draw_encoder(rng, is_sparse=is_sparse),
        sparse_threshold=float(is_sparse),
    )
    transformer = ColumnTransformer(
        [
            ("numeric", make_pipeline(*draw_numeric_steps(rng)), numeric_columns),
            ("categorical", categorical, CATEGORICAL_NAMES),
            ("raw", choose(rng, "passthrough", "drop"), ["grade"]),
            ("empty", StandardScaler(), []),
        ],
        sparse_threshold=float(is_sparse),
        transformer_weights=choose(rng, None, {"numeric": 0.3, "categorical": 3}),
    )
    steps = [transformer, choose(rng, "passthrough", draw_scaler(rng, is_sparse=is_sparse))]
    return make_pipeline(*steps).set_output(transform=output)


def compute_features(model, X):
    """Return the outputs of the graph of an imported `model`."""
    reader, _ = model._fit._specialize_plan(model._fit.plan, X)
    return reader.program.transform(reader.read_features(X, model).to_block())
