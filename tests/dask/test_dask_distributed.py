"""`oddsmith.dask` on a local cluster of worker processes."""

import os
import time
from threading import Timer

import dask.array as da
import numpy as np
import pytest
from dask_helpers import (
    check_joined_columns_stay_aligned,
    check_shuffle_requires_persist,
    get_task_thread_counts,
    hide_chunk_sizes,
    split_rows,
)
from distributed import Client, LocalCluster
from support import assert_close, assert_relatively_close, generate_blobs, generate_predictions

import oddsmith as od
import oddsmith.dask

WORKER_COUNT = 2
CLIENT_TIMEOUT_SECONDS = 300


@pytest.fixture(scope="module", autouse=True)
def client(tmp_path_factory):
    with (
        LocalCluster(
            n_workers=WORKER_COUNT,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=tmp_path_factory.mktemp("workers"),
            env={"ODDSMITH_NUM_THREADS": "4"},
        ) as cluster,
        Client(cluster) as client,
    ):
        # Dask has no timeout for a worker that does not restart.
        watchdog = Timer(CLIENT_TIMEOUT_SECONDS, client.close)
        watchdog.start()
        yield client
        watchdog.cancel()


def test_tasks_are_single_threaded_on_workers(client):
    assert set(client.run(od.get_num_threads).values()) == {4}
    assert get_task_thread_counts() == {1}


def test_fit_predict_proba_and_metrics_match_in_memory_results():
    X, codes = generate_blobs(20_000, 5, 2)
    y = np.array(["no", "yes"])[codes]
    lazy_X = hide_chunk_sizes(split_rows(X, 5000, 9000))
    lazy_y = split_rows(y, 7000, 12_000)
    model = oddsmith.dask.fit(od.LDA(), lazy_X, lazy_y)
    assert_close(model.coef_, od.LDA().fit(X, y).coef_)

    lazy_p = oddsmith.dask.predict_proba(model, lazy_X)[:, 1]
    p = model.probability(X, "yes")
    assert oddsmith.dask.roc_auc(lazy_y, lazy_p, pos_label="yes") == od.roc_auc(codes, p)
    stream = oddsmith.dask.summarize(lazy_y, lazy_p, pos_label="yes")
    assert_relatively_close(stream.brier_score, od.brier_score(codes, p))


def test_joined_columns_stay_aligned_across_workers():
    check_joined_columns_stay_aligned()


@pytest.mark.parametrize(
    "shuffle",
    [
        lambda frame, shops: frame.shuffle("shop", shuffle_method="p2p"),
        lambda frame, shops: frame.merge(shops, broadcast=False, shuffle_method="p2p"),
    ],
    ids=["shuffle", "join"],
)
def test_separately_computed_columns_of_a_p2p_shuffle_require_persist(shuffle):
    check_shuffle_requires_persist(shuffle)


def run_with_worker_crash(client, metric, y, p, crash_index, counter_directory):
    """Run `metric` on 12 partitions. The worker that makes read number `crash_index` exits."""

    def read_block(block):
        time.sleep(0.01)
        # Exclusive file creation is a counter that is atomic across processes.
        for read_index in range(crash_index + 1):
            try:
                (counter_directory / str(read_index)).touch(exist_ok=False)
            except FileExistsError:
                continue
            if read_index == crash_index:
                os._exit(1)
            break
        return block

    client.wait_for_workers(WORKER_COUNT)
    initial_pids = set(client.run(os.getpid).values())
    chunk_size = len(y) // 12
    lazy_p = da.from_array(p, chunk_size).map_blocks(read_block, meta=p[:0])
    result = metric(da.from_array(y, chunk_size), lazy_p)
    assert len(initial_pids - set(client.run(os.getpid).values())) == 1
    return result


def test_summarize_recovers_from_a_worker_crash(client, tmp_path):
    y, p, _ = generate_predictions(24_000)
    stream = run_with_worker_crash(client, oddsmith.dask.summarize, y, p, 8, tmp_path)
    assert (stream.n, stream.auc) == (len(y), od.ScoreStream().update(y, p).auc)


def test_auc_recovers_from_a_worker_crash(client, tmp_path):
    y, p, _ = generate_predictions(24_000)
    # `roc_auc` reads each partition twice, so read 20 loses score ranges of the second pass.
    auc = run_with_worker_crash(client, oddsmith.dask.roc_auc, y, p, 20, tmp_path)
    assert auc == od.roc_auc(y, p)
