"""Small CatBoost models, and rows that probe their borders."""

import json

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier

NUMERIC = ["age", "income", "constant"]
CATEGORICAL = ["city", "plan", "zone", "tier"]
CITIES = np.array(["Köln", "東京", "Lima", "", " a ", "1.0", "nan"], object)


def make_frame(seed=0, row_count=300):
    """Return mixed columns, with the categorical ones between the numeric ones."""
    rng = np.random.default_rng(seed)
    income = rng.integers(-8, 9, row_count) / 10
    return pd.DataFrame(
        {
            "city": rng.choice(CITIES, row_count),
            "age": np.where(rng.random(row_count) < 0.2, np.nan, rng.normal(size=row_count)),
            "plan": rng.choice(["free", "gold"], row_count),
            "income": income,
            "zone": rng.integers(-2, 3, row_count) * 1000,
            "constant": 1.0,
            "tier": pd.Categorical(rng.choice(["c", "b", "a"], row_count), ["c", "b", "a"]),
        }
    )


FRAME = make_frame()


def make_labels(frame, class_count=2):
    """Return labels that depend on interactions, so that CatBoost combines features."""
    noise = np.random.default_rng(1).random(len(frame)) < 0.1
    terms = [frame.city > "L", ~(frame.age < 0.3), (frame.plan == "gold") & (frame.zone > 0)]
    terms += [(frame.income > 0.45) & (frame.tier == "a"), noise]
    return np.sum(terms, axis=0) % class_count


def make_classifier(**options):
    defaults = {"iterations": 12, "depth": 4, "learning_rate": 0.5, "logging_level": "Silent"}
    return CatBoostClassifier(**defaults | options, thread_count=1, allow_writing_files=False)


def save_json(source, directory):
    """Return the path of the JSON model, and its content."""
    path = directory / "model.json"
    source.save_model(str(path), format="json")
    return path, json.loads(path.read_bytes())


def make_probe_rows(content, columns):
    """Return rows with unseen levels, special values, and values at and next to each border."""
    rng = np.random.default_rng(2)
    frame = make_frame(seed=3, row_count=1200)
    frame.loc[::11, "city"], frame.loc[::13, "plan"], frame.loc[::17, "zone"] = "new", "Gold", 7
    for feature in content["features_info"].get("float_features", []):
        borders = np.array(feature["borders"] or [0], np.float32)
        with np.errstate(over="ignore"):
            below, above = (np.nextafter(borders, np.float32(end)) for end in (-np.inf, np.inf))
            # Rounding to float32 changes the side of a border at this float64 value.
            midpoints = (borders.astype(float) + above) / 2
        next_to_midpoints = [np.nextafter(midpoints, end) for end in (-np.inf, np.inf)]
        special = [np.nan, np.nan, np.inf, -np.inf, 1e300, -1e300, -0.0]
        values = np.concatenate([below, borders, above, midpoints, *next_to_midpoints, special])
        frame[columns[feature["flat_feature_index"]]] = rng.choice(values, len(frame))
    return frame[columns]
