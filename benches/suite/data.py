"""Seeded data generators. `variant` selects the distribution, dtype or container."""

import numpy as np

from benches.benchmark import format_count

# The number of categories in each categorical column of the "categories" variant.
CATEGORY_COUNTS = {"x0": 4, "x1": 30, "x2": 200}


def make_classification(row_count, feature_count, class_count, variant="default"):
    """Return `X` and `y` for unit-variance normal classes with means 0.3 apart in each feature."""
    rng = np.random.default_rng(0)
    y = rng.integers(class_count, size=row_count)
    X = rng.standard_normal((row_count, feature_count))
    X += 0.3 * y[:, None]
    names = [f"x{j}" for j in range(feature_count)]
    if variant == "float32":
        X = X.astype(np.float32)
    elif variant == "correlated":
        latent_factors = rng.standard_normal((row_count, 5)) @ rng.standard_normal(
            (5, feature_count)
        )
        class_offsets = rng.standard_normal((class_count, feature_count)) * (
            rng.random(feature_count) < 0.3
        )
        X += latent_factors - 0.3 * y[:, None] + 2 * class_offsets[y] / feature_count**0.5
    elif variant == "few values":
        X = np.floor(X * np.geomspace(0.2, 5, feature_count)).clip(0)
    elif variant == "categories":
        import pandas as pd

        X = pd.DataFrame(X, columns=names)
        for name, category_count in CATEGORY_COUNTS.items():
            X[name] = pd.qcut(
                X[name], category_count, [f"level {code}" for code in range(category_count)]
            ).astype(str)
    elif variant == "Fortran order":
        X = np.asfortranarray(X)
    elif variant == "string labels":
        y = np.array([f"class {k}" for k in range(class_count)])[y]
    elif variant == "pandas":
        import pandas as pd

        X = pd.DataFrame(X, columns=names)
    elif variant == "polars":
        import polars as pl

        X = pl.DataFrame(np.asfortranarray(X), schema=names)
    return X, y


def make_scores(row_count, variant="default"):
    """Return labels (30% positive by default), probabilities, and weights or None."""
    rng = np.random.default_rng(0)
    y = (rng.random(row_count) < (0.001 if variant == "rare positives" else 0.3)).astype(np.int64)
    log_odds = rng.standard_normal(row_count) + y - 1.35
    p = 1 / (1 + np.exp(-log_odds))
    if variant == "rare positives":
        p = 1 / (1 + np.exp(9 - 3 * log_odds))
    elif variant == "heavy ties":
        p = p.round(2).clip(0.01, 0.99)
    elif variant == "float32":
        p = p.astype(np.float32)
    elif variant == "sorted":
        order = np.argsort(p)
        y, p = y[order], p[order]
    weights = rng.random(row_count) + 0.5 if variant == "weighted" else None
    return y, p, weights


def format_shape(row_count, feature_count, class_count):
    return f"{format_count(row_count)} x {feature_count}, {class_count} classes"


def format_name(operation, size_label, variant):
    return f"{operation}, {size_label}" + ("" if variant == "default" else f", {variant}")


def make_points(row_count, feature_count, variant="default"):
    """Return points for neighbor search: standard normal unless `variant` names another case."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((row_count, feature_count))

    def draw_cluster_centers(cluster_count):
        return rng.standard_normal((cluster_count, feature_count))[
            rng.integers(cluster_count, size=row_count)
        ]

    match variant:
        case "float32":
            return X.astype(np.float32)
        case "map coordinates":
            return (
                [48, 11] + 3 * draw_cluster_centers(200) + X * rng.lognormal(-3, 1, (row_count, 1))
            ).round(4)
        case "embeddings":
            X = (X + draw_cluster_centers(300) + 0.5) / np.arange(1, feature_count + 1) ** 0.25
            return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)
        case "digits":
            from sklearn.datasets import load_digits

            return load_digits().data
        case "on a surface":
            return np.sin(X[:, :3] @ rng.standard_normal((3, feature_count)))
        case "skewed":
            return np.exp(X)
        case "heavy tails":
            return rng.standard_t(1.5, X.shape)
        case "outliers":
            return X * np.where(rng.random(X.shape) < 1e-4, 1e6, 1)
        case "mixed units":
            return X * 10 ** np.linspace(-2, 2, feature_count)
        case "tight clusters":
            return draw_cluster_centers(20) + 1e-4 * X
    return X
