"""Benchmarks of neighbor search, KNN and `tune_k`."""

from functools import partial

import numpy as np

import oddsmith as od
from benches.benchmark import MB, Benchmark, Workload, format_count

from . import data


def setup_oddsmith_search(X, queries, k, metric):
    return Workload(lambda: od.NeighborIndex(X, metric=metric).query(queries, k), get_distances)


def get_distances(result):
    """Only distances are compared, because the indices of tied neighbors may differ."""
    return result[0]


def setup_pykdtree(X, queries, k, _):
    from pykdtree.kdtree import KDTree

    return Workload(lambda: KDTree(X).query(queries, k), get_distances, 1e-5)


def setup_scipy(X, queries, k, metric):
    from scipy.spatial import KDTree

    p = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}[metric]
    return Workload(
        lambda: KDTree(X, balanced_tree=False).query(queries, k, p=p, workers=-1), get_distances
    )


def setup_sklearn(algorithm, X, queries, k, metric):
    from sklearn.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=k, algorithm=algorithm, metric=metric, n_jobs=-1)
    return Workload(lambda: search.fit(X).kneighbors(queries), get_distances, 1e-4, 0.99)


def setup_sklearnex(algorithm, X, queries, k, metric):
    from sklearnex.neighbors import NearestNeighbors

    search = NearestNeighbors(n_neighbors=k, algorithm=algorithm, metric=metric)
    return Workload(lambda: search.fit(X).kneighbors(queries), get_distances, 1e-3, 0.99)


def build_faiss_index(X, metric):
    import faiss

    metric_types = {"manhattan": faiss.METRIC_L1, "chebyshev": faiss.METRIC_Linf}
    index = faiss.IndexFlat(X.shape[1], metric_types.get(metric, faiss.METRIC_L2))
    index.add(X)
    return index


def setup_faiss(X, queries, k, metric):
    """Conversion to float32, and normalization for the cosine metric, are not timed."""
    if metric == "cosine":
        X, queries = (
            points / np.linalg.norm(points, axis=1, keepdims=True) for points in (X, queries)
        )
    X, queries = X.astype(np.float32), queries.astype(np.float32)
    convert_distance = {"euclidean": np.sqrt, "cosine": lambda squared: squared / 2}.get(
        metric, np.abs
    )
    return Workload(
        lambda: build_faiss_index(X, metric).search(queries, k),
        lambda result: convert_distance(result[0]),
        1e-2,
        0.9,
    )


TREE_PEERS = {
    "pykdtree": setup_pykdtree,
    "scipy": setup_scipy,
    "sklearnex (kd-tree)": partial(setup_sklearnex, "kd_tree"),
}
BRUTE_FORCE_PEERS = {"faiss": setup_faiss, "sklearnex (brute)": partial(setup_sklearnex, "brute")}
SKLEARN_PEERS = {"scikit-learn (brute)": partial(setup_sklearn, "brute")}


def make_search_data(row_count, feature_count, query_count, variant, k, metric):
    points = data.make_points(row_count + query_count, feature_count, variant)
    return points[:row_count], points[row_count:], k, metric


def make_search_benchmark(
    row_count,
    feature_count,
    query_count,
    peers,
    target_speedup=2,
    variant="default",
    k=10,
    metric="euclidean",
):
    size_label = f"{format_count(row_count)} x {feature_count}, {format_count(query_count)} queries"
    if k != 10:
        size_label += f", k = {k}"
    if metric != "euclidean":
        size_label += f", {metric}"
    data_bytes = row_count * feature_count * (4 if variant in ("float32", "embeddings") else 8)
    return Benchmark(
        data.format_name("Neighbours", size_label, variant),
        partial(make_search_data, row_count, feature_count, query_count, variant, k, metric),
        setup_oddsmith_search,
        peers,
        target_speedup,
        peer_target_speedups=dict.fromkeys(SKLEARN_PEERS, 2),
        memory_limit=2 * data_bytes + 64 * MB,
    )


def make_single_query_loop(query, queries):
    """With 1,000 queries, the total in milliseconds equals the microseconds per query."""
    rows = [queries[index : index + 1] for index in range(len(queries))]
    return lambda: [query(row, 10)[0] for row in rows]


def setup_oddsmith_single_queries(X, queries, *_):
    return Workload(make_single_query_loop(od.NeighborIndex(X).query, queries))


def setup_faiss_single_queries(X, queries, _, metric):
    index = build_faiss_index(X.astype(np.float32), metric)
    return Workload(make_single_query_loop(index.search, queries.astype(np.float32)), np.sqrt, 1e-4)


def setup_pykdtree_single_queries(X, queries, *_):
    from pykdtree.kdtree import KDTree

    return Workload(make_single_query_loop(KDTree(X).query, queries))


def setup_oddsmith_knn(X, y):
    return Workload(lambda: od.KNN(10).fit(X[5000:], y[5000:]).predict_proba(X[:5000]))


def setup_sklearn_knn(X, y):
    from sklearn.neighbors import KNeighborsClassifier

    model = KNeighborsClassifier(10, n_jobs=-1)
    return Workload(lambda: model.fit(X[5000:], y[5000:]).predict_proba(X[:5000]))


def setup_oddsmith_tuning(X, y):
    return Workload(lambda: od.tune_k(X, y, scoring="error"), lambda tuned: tuned.scores[8::10])


def setup_grid_search(X, y):
    """The tolerance is large because 5-fold error only approximates leave-one-out error."""
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KNeighborsClassifier

    grid = {"n_neighbors": range(1, 101)}
    search = GridSearchCV(KNeighborsClassifier(algorithm="brute"), grid, cv=5)
    return Workload(
        lambda: search.fit(X, y),
        lambda fitted: 1 - fitted.cv_results_["mean_test_score"][8::10],
        0.01,
    )


def generate_benchmarks():
    yield make_search_benchmark(1_000_000, 3, 200_000, TREE_PEERS, 3)
    yield make_search_benchmark(200_000, 8, 20_000, TREE_PEERS | BRUTE_FORCE_PEERS, 4)
    yield make_search_benchmark(100_000, 32, 5000, BRUTE_FORCE_PEERS | SKLEARN_PEERS, 6)
    yield make_search_benchmark(100_000, 128, 5000, BRUTE_FORCE_PEERS | SKLEARN_PEERS, 5, "float32")
    yield make_search_benchmark(50_000, 768, 2000, BRUTE_FORCE_PEERS, 3, "float32")
    for row_count, feature_count, name, setup_peer in [
        (100_000, 32, "faiss", setup_faiss_single_queries),
        (1_000_000, 3, "pykdtree", setup_pykdtree_single_queries),
    ]:
        make_data = partial(
            make_search_data, row_count, feature_count, 1000, "default", 10, "euclidean"
        )
        yield Benchmark(
            f"1k single queries, {format_count(row_count)} x {feature_count}",
            make_data,
            setup_oddsmith_single_queries,
            {name: setup_peer},
        )
    for feature_count in (32, 128):
        make_labeled_data = partial(data.make_classification, 105_000, feature_count, 2)
        name = f"KNN fit and predict_proba, 100k x {feature_count}, 5k queries"
        yield Benchmark(
            name, make_labeled_data, setup_oddsmith_knn, {"scikit-learn": setup_sklearn_knn}
        )
    make_labeled_data = partial(data.make_classification, 20_000, 10, 2)
    yield Benchmark(
        "tune_k, 20k x 10",
        make_labeled_data,
        setup_oddsmith_tuning,
        {"GridSearchCV": setup_grid_search},
        200,
    )

    yield make_search_benchmark(500_000, 2, 100_000, TREE_PEERS, variant="map coordinates")
    yield make_search_benchmark(1_000_000, 3, 100_000, TREE_PEERS, k=1)
    yield make_search_benchmark(300_000, 3, 50_000, TREE_PEERS, k=100)
    yield make_search_benchmark(100_000, 32, 5000, BRUTE_FORCE_PEERS, k=1)
    yield make_search_benchmark(100_000, 32, 5000, BRUTE_FORCE_PEERS, k=100)
    yield make_search_benchmark(
        60_000, 384, 2000, BRUTE_FORCE_PEERS, variant="embeddings", metric="cosine"
    )
    yield make_search_benchmark(1500, 64, 297, BRUTE_FORCE_PEERS, variant="digits")
    yield make_search_benchmark(
        100_000, 50, 5000, TREE_PEERS | BRUTE_FORCE_PEERS, variant="on a surface"
    )
    for variant in ("skewed", "heavy tails", "outliers", "mixed units", "tight clusters"):
        yield make_search_benchmark(
            80_000, 21, 3000, {"pykdtree": setup_pykdtree} | BRUTE_FORCE_PEERS, variant=variant
        )
    for metric in ("manhattan", "chebyshev"):
        yield make_search_benchmark(50_000, 40, 2000, BRUTE_FORCE_PEERS, metric=metric)
