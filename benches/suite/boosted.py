"""Benchmarks of boosted trees and pipelines, against other engines and each library itself."""

import pickle
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import oddsmith as od
from benches.benchmark import MB, Benchmark, Workload, format_count

TRAINING_ROW_COUNT = 30_000
FEATURE_COUNT = 30
BATCH_SIZE = 100_000
# Each process would otherwise train or compile the same model again.
CACHE_DIRECTORY = Path(__file__).parents[2] / "target/benches"
FLOAT32_TOLERANCE = 1e-4


def generate_rows(row_count, variant, seed):
    """Return float32 features and labels that depend on their interactions."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((row_count, FEATURE_COUNT), np.float32)
    signal = X[:, :10] * X[:, 10:20] + np.sin(2 * X[:, 20:]) + X[:, :10] / 2
    scores = signal + rng.gumbel(size=signal.shape)
    y = scores[:, :5].argmax(axis=1) if variant == "5 classes" else scores.sum(axis=1) > 5.8
    if variant == "missing":
        X[rng.random(X.shape) < 0.1] = np.nan
    if variant == "categories":
        X[:, :8] = np.floor((X[:, :8] + 8) * 4) * 7 % 41
    return X, y.astype(int)


def train_model(library, variant):
    X, y = generate_rows(TRAINING_ROW_COUNT, variant, 0)
    is_deep, has_categories = variant == "deep", variant == "categories"
    tree_count_divisor = 5 if variant in ("deep", "5 classes") else 1
    if library == "XGBoost":
        from xgboost import XGBClassifier

        feature_types = ["c"] * 8 + ["q"] * (FEATURE_COUNT - 8) if has_categories else None
        return XGBClassifier(
            n_estimators=500 // tree_count_divisor,
            max_depth=10 if is_deep else 6,
            learning_rate=0.05,
            feature_types=feature_types,
            enable_categorical=has_categories,
        ).fit(X, y)
    if library == "LightGBM":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(
            n_estimators=300 // tree_count_divisor, num_leaves=255 if is_deep else 31, verbose=-1
        )
        return model.fit(X, y, categorical_feature=list(range(8)) if has_categories else "auto")
    if library == "CatBoost":
        from catboost import CatBoostClassifier

        return CatBoostClassifier(
            500 // tree_count_divisor,
            depth=10 if is_deep else 6,
            verbose=False,
            allow_writing_files=False,
        ).fit(X, y)
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(max_iter=200, early_stopping=False).fit(X, y)


def get_cache_path(library, variant, suffix):
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    return CACHE_DIRECTORY / f"{library} {variant}{suffix}"


def make_data(library, variant, row_count):
    path = get_cache_path(library, variant, ".pickle")
    if not path.exists():
        path.write_bytes(pickle.dumps(train_model(library, variant)))
    return pickle.loads(path.read_bytes()), generate_rows(row_count, variant, 1)[0]


def count_threads(X):
    """A thread pool only slows down a few rows."""
    return 1 if len(X) <= 100 else od.get_num_threads()


def get_last_column(probabilities):
    probabilities = np.asarray(probabilities)
    return probabilities.reshape(len(probabilities), -1)[:, -1]


def make_workload(call):
    return Workload(call, get_last_column, FLOAT32_TOLERANCE, min_match_fraction=0.999)


def setup_oddsmith(model, X):
    return make_workload(partial(od.from_sklearn(model).predict_proba, X))


def setup_source_library(library, model, X):
    thread_count = count_threads(X)
    if library == "XGBoost":
        model.get_booster().set_param("nthread", thread_count)
        return make_workload(partial(model.get_booster().inplace_predict, X))
    if library == "LightGBM":
        return make_workload(partial(model.booster_.predict, X, num_threads=thread_count))
    if library == "CatBoost":
        # It is fastest on column-major input. oddsmith gets the row-major array.
        X = np.asfortranarray(X)
        return make_workload(partial(model.predict_proba, X, thread_count=thread_count))
    return make_workload(partial(model.predict_proba, X))


def setup_onedal(model, X):
    import daal4py

    daal4py.daalinit(count_threads(X))
    return make_workload(partial(daal4py.mb.convert_model(model).predict_proba, X))


def setup_onnxruntime(library, model, X):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("X", FloatTensorType([None, FEATURE_COUNT]))]
    if library == "XGBoost":
        graph = onnxmltools.convert_xgboost(model, initial_types=inputs)
    else:
        graph = onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = count_threads(X), 3
    run_session = onnxruntime.InferenceSession(graph.SerializeToString(), options).run
    return make_workload(lambda: run_session(["probabilities"], {"X": X})[0])


def setup_lleaves(variant, model, X):
    import lleaves

    with tempfile.TemporaryDirectory() as directory:
        model.booster_.save_model(path := f"{directory}/model.txt")
        compiled = lleaves.Model(path)
        compiled.compile(str(get_cache_path("lleaves", variant, ".o")))
    return make_workload(partial(compiled.predict, X.astype(np.float64), n_jobs=count_threads(X)))


def setup_tl2cgen(library, variant, model, X):
    import tl2cgen
    import treelite

    if not (path := get_cache_path(f"tl2cgen {library}", variant, ".so")).exists():
        if library == "XGBoost":
            trees = treelite.frontend.from_xgboost(model.get_booster())
        else:
            trees = treelite.frontend.from_lightgbm(model.booster_)
        tl2cgen.export_lib(trees, "gcc", path, {"parallel_comp": 8, "quantize": 1})
    predictor = tl2cgen.Predictor(path, nthread=count_threads(X))
    return make_workload(lambda: predictor.predict(tl2cgen.DMatrix(X)))


def select_peers(library, variant):
    peers = {library: partial(setup_source_library, library)}
    # oneDAL and the ONNX converters reject categorical splits.
    if library != "HistGradientBoosting" and variant != "categories":
        peers["oneDAL"] = setup_onedal
    if library in ("XGBoost", "LightGBM") and variant != "categories":
        peers["onnxruntime"] = partial(setup_onnxruntime, library)
    if library == "LightGBM":
        peers["lleaves"] = partial(setup_lleaves, variant)
    # It takes minutes to compile each model.
    if library in ("XGBoost", "LightGBM") and variant == "default":
        peers["tl2cgen"] = partial(setup_tl2cgen, library, variant)
    return peers


def make_pipeline_data(row_count):
    """Return a fitted pipeline of 12 numeric and 6 text columns, and a frame to score."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    rng = np.random.default_rng(0)
    X, y = generate_rows(TRAINING_ROW_COUNT + row_count, "missing", 0)
    numeric_names = [f"number{j}" for j in range(12)]
    text_names = [f"text{j}" for j in range(6)]
    frame = pd.DataFrame(X[:, :12].astype(np.float64), columns=numeric_names)
    for name, level_count in zip(text_names, [2, 3, 5, 8, 12, 30], strict=True):
        frame[name] = rng.choice([f"level {k}" for k in range(level_count)], len(frame))
    preprocessing = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric_names),
        (OneHotEncoder(handle_unknown="ignore"), text_names),
    )
    pipeline = make_pipeline(preprocessing, LogisticRegression())
    pipeline.fit(frame[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT])
    return pipeline, frame[TRAINING_ROW_COUNT:].copy()


def setup_oddsmith_pipeline(pipeline, frame):
    X = frame.to_dict("records")[0] if len(frame) == 1 else frame
    return setup_oddsmith(pipeline, X)


def setup_sklearn_pipeline(pipeline, frame):
    return make_workload(partial(pipeline.predict_proba, frame))


def setup_onnxruntime_pipeline(pipeline, frame):
    """The inputs are prepared in advance, so this omits the conversion from a dict or frame."""
    import onnxruntime
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    inputs, types = {}, []
    for name, column in frame.items():
        is_text = name.startswith("text")
        inputs[name] = column.to_numpy(object if is_text else np.float32)[:, None]
        types.append((name, (StringTensorType if is_text else FloatTensorType)([None, 1])))
    graph = to_onnx(pipeline, initial_types=types, options={"zipmap": False})
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = count_threads(frame), 3
    run_session = onnxruntime.InferenceSession(graph.SerializeToString(), options).run
    return make_workload(lambda: run_session(["probabilities"], inputs)[0])


def generate_benchmarks():
    # The target speedups for a batch and for one row. Those for a batch are the ones at AVX2.
    targets = {
        "XGBoost": (3, 3),
        "LightGBM": (3, 2),
        "CatBoost": (2, 5),
        "HistGradientBoosting": (15, 200),
    }
    cases = []
    for library, (batch_target, row_target) in targets.items():
        cases += [(library, "default", BATCH_SIZE, batch_target)]
        cases += [(library, "default", 100, 2), (library, "default", 1, row_target)]
    for library in ("XGBoost", "LightGBM", "CatBoost"):
        variants = ["missing", "5 classes", "deep"] + ["categories"] * (library != "CatBoost")
        cases += [(library, variant, BATCH_SIZE, 2) for variant in variants]
    for library, variant, row_count, target in cases:
        name = f"Serving {library}, {format_count(row_count)} x {FEATURE_COUNT}"
        yield Benchmark(
            name if variant == "default" else f"{name}, {variant}",
            partial(make_data, library, variant, row_count),
            setup_oddsmith,
            select_peers(library, variant),
            target,
            memory_limit=64 * MB,
        )
    for name, row_count, target in ("200k pandas rows", 200_000, 10), ("one dict", 1, 8):
        yield Benchmark(
            f"Serving a pipeline, {name}",
            partial(make_pipeline_data, row_count),
            setup_oddsmith_pipeline,
            {"scikit-learn": setup_sklearn_pipeline, "onnxruntime": setup_onnxruntime_pipeline},
            target,
            memory_limit=64 * MB,
        )
