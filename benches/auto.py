"""Compare `KNN(algorithm="auto")` with the faster fixed algorithm: `python -m benches.auto`."""

import time

import oddsmith as od

from .suite import data

ALGORITHMS = ("brute", "kd_tree", "auto")
QUERY_COUNT = 5000
DATASETS = [
    *(
        (row_count, feature_count, "plain")
        for row_count in (3000, 30_000, 300_000)
        for feature_count in (2, 4, 6, 8, 11, 16)
    ),
    *(
        (row_count, feature_count, "on a surface")
        for row_count in (3000, 30_000, 300_000)
        for feature_count in (16, 100)
    ),
    *((100_000, 21, variant) for variant in ("mixed units", "tight clusters", "skewed")),
]


def time_fit_and_predict(X, queries, k, algorithm):
    """Return the minimum seconds of `fit` plus `predict_proba` over up to nine runs."""
    times = []
    while len(times) < 2 or (sum(times) < 0.3 and len(times) < 9):
        start = time.perf_counter()
        od.KNN(k, algorithm=algorithm).fit(X, X[:, 0] > 0).predict_proba(queries)
        times.append(time.perf_counter() - start)
        if times[-1] > 1:
            break
    return min(times)


def main():
    slowdowns = []
    for row_count, feature_count, variant in DATASETS:
        points = data.make_points(row_count + QUERY_COUNT, feature_count, variant)
        for k in (1, 10, 100):
            brute, tree, auto = (
                time_fit_and_predict(points[QUERY_COUNT:], points[:QUERY_COUNT], k, algorithm)
                for algorithm in ALGORITHMS
            )
            slowdowns.append(auto / min(brute, tree))
            times = f"brute {brute * 1e3:.1f}, tree {tree * 1e3:.1f}, auto {auto * 1e3:.1f} ms"
            print(
                f"{row_count} x {feature_count}, {variant}, k = {k}: {times}; {slowdowns[-1]:.2f}",
                flush=True,
            )
    near_optimal_count = sum(slowdown <= 1.2 for slowdown in slowdowns)
    print(
        f"{near_optimal_count} of {len(slowdowns)} within 20% of the better; "
        f"the worst is {max(slowdowns):.2f}x"
    )


if __name__ == "__main__":
    main()
