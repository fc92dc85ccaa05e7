import os
import threading
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from esgscore import Client
from esgscore_server.batcher import Batcher
from esgscore_server.windows import Row
from processes import Server
from samples import quick


class Echo:
    """An engine that answers each row with its first token, and can be held so that a queue builds up."""

    name, batch_tokens, like_length = "echo", 100, 0.8

    def __init__(self):
        self.batches, self.started, self.released = [], threading.Event(), threading.Event()

    def run(self, rows, threads):
        self.started.set()
        self.released.wait()
        self.batches.append([len(row.tokens) for row in rows])
        if any(row.tokens[0] < 0 for row in rows):
            raise RuntimeError("broken")
        return np.array([[row.tokens[0]] for row in rows])


def rows(*lengths, first=0):
    return [Row([first + index] * length, [0] * length) for index, length in enumerate(lengths)]


@pytest.fixture
def busy():
    """A one-thread batcher whose thread is held in a first batch."""
    echo = Echo()
    with closing(Batcher(1)) as batcher:
        batcher.submit(echo, rows(1))
        assert echo.started.wait(10), "an idle batcher must start at once"
        yield batcher, echo
        echo.released.set()


@quick
@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(1, 150), min_size=1, max_size=20)), max_size=8))
def test_every_caller_gets_its_own_rows_in_order_from_batches_of_like_length(jobs):
    echoes = Echo(), Echo()
    with closing(Batcher(3)) as batcher:
        futures = [batcher.submit(echoes[which], rows(*sizes, first=100 * n)) for n, (which, sizes) in enumerate(jobs)]
        for echo in echoes:
            echo.released.set()
    for number, (future, (_, sizes)) in enumerate(zip(futures, jobs, strict=True)):
        assert future.result(0)[:, 0].tolist() == [100 * number + index for index in range(len(sizes))]
    for which, echo in enumerate(echoes):
        assert sum(map(len, echo.batches)) == sum(len(sizes) for model, sizes in jobs if model == which)
        for batch in echo.batches:
            assert len(batch) == 1 or sum(batch) <= 100
            assert min(batch) >= 0.8 * max(batch)


def test_callers_are_merged(busy):
    batcher, echo = busy
    for length in (20, 50, 19, 18):
        batcher.submit(echo, rows(length))
    echo.released.set()
    batcher.close()
    assert echo.batches[1:] == [[20, 19, 18], [50]]


def test_a_small_job_does_not_wait_for_a_large_one(busy):
    batcher, echo = busy
    batcher.submit(echo, rows(*[50] * 100))
    batcher.submit(echo, rows(7))
    echo.released.set()
    batcher.close()
    assert echo.batches[1] == [7]


def test_cancelled_work_is_dropped_and_a_failure_spares_later_work(busy):
    batcher, echo = busy
    batcher.submit(echo, rows(30, 30)).cancel()
    broken, sound = batcher.submit(echo, rows(60, first=-1)), batcher.submit(echo, rows(5, first=9))
    echo.released.set()
    assert isinstance(broken.exception(10), RuntimeError)
    assert sound.result(10).tolist() == [[9]]
    assert echo.batches[1:] == [[60], [5]]


def test_a_bad_row_fails_only_its_own_caller(busy):
    batcher, echo = busy
    first, broken, last = (batcher.submit(echo, rows(20, first=token)) for token in (1, -1, 3))
    echo.released.set()
    assert isinstance(broken.exception(10), RuntimeError)
    assert (first.result(10).tolist(), last.result(10).tolist()) == ([[1]], [[3]])
    assert echo.batches[1] == [20, 20, 20]


def test_a_flood_of_small_jobs_leaves_a_large_one_half_of_the_time(busy):
    batcher, echo = busy
    batcher.submit(echo, rows(*[50] * 10))
    for _ in range(50):
        batcher.submit(echo, rows(20))
    echo.released.set()
    batcher.close()
    assert [batch[0] for batch in echo.batches[1:11]] == [20, 50] * 5


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_the_cpus_allowed(tmp_path):
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        with Server(tmp_path, "--task=topics") as server, Client(server.target) as client:
            assert client.info().threads == 1
    finally:
        os.sched_setaffinity(0, allowed)
