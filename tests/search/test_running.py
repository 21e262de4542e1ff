"""Seeds, workers, the clock, Ctrl-C, the progress bar and the compiled code's cache."""

import errno
import io
import signal
import sys
import time
from collections import namedtuple

import joblib
import numpy as np
import pytest
from numba.core import caching, config
from numpy.testing import assert_allclose, assert_array_equal

import rsm
from rsm.search import compiling, rounding, running
from rsm.search.annealing import schedule
from rsm.search.descent import rounds
from rsm.search.starts import Start


def search(**options):
    return rsm.optimal_design(3, 13, criterion="I", **{"rng": 7} | options).coded


def test_a_seed_repeats_on_any_number_of_threads():
    assert_array_equal(search(n_jobs=1), search(n_jobs=2))
    assert_array_equal(search(), search(rng=np.random.default_rng(7)))


def test_a_seed_repeats_on_a_dask_cluster():
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = search()
        assert client.run(lambda: "rsm.search.starts" in sys.modules).popitem()[1]
    assert_array_equal(remote, search(n_jobs=1))


def test_a_time_limit_ends_any_effort_with_a_usable_design():
    for seconds in (1e-9, 0.1):
        assert rsm.evaluate(search(effort=1e9, time_limit=seconds), "quadratic").efficiency["D"] > 0


@pytest.mark.parametrize("finished", [0, 2])
def test_ctrl_c_returns_the_best_design_so_far(finished, monkeypatch):
    begun, run = [], Start.run

    def interrupted(start):
        if len(begun) == finished:
            signal.raise_signal(signal.SIGINT)
        begun.append(start)
        return run(start)

    monkeypatch.setattr(Start, "run", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.warns(rsm.DesignWarning, match="interrupted"):
        coded = search(effort=1e4, n_jobs=1)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert len(begun) <= finished + 1
    assert rsm.evaluate(coded, "quadratic").efficiency["D"] > 0


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_shown_only_in_a_terminal(terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(running, "_BAR_AFTER", 0)
    monkeypatch.setenv("TERM", "xterm")
    search(effort=0.1)
    assert ("Searching" in screen.getvalue()) == terminal


def test_with_no_folder_to_write_to_a_kernel_is_announced_and_still_runs(monkeypatch, capsys):
    def double(x):
        return 2 * x

    def refuse(_):
        raise PermissionError

    double.__module__ = compiling.__name__
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    compiled = compiling.kernel()(double)
    assert (compiled(2), compiled(3)) == (4, 6)
    assert compiled.stats.cache_path is None
    assert capsys.readouterr().err.count("compiling") == 1


def test_a_kernel_whose_record_is_reordered_has_another_cache():
    def cache_name(fields):
        def first(record):
            return record.a

        return compiling.kernel(namedtuple("Record", fields))(first)._cache._impl.filename_base

    assert cache_name("a b") == cache_name("a b") != cache_name("b a")


def test_a_seed_repeats_on_the_multiprocessing_back_end():
    expected = search(n_jobs=1)
    with joblib.parallel_config(backend="multiprocessing"):
        assert_array_equal(search(n_jobs=2), expected)


def test_progress_cancels_a_search_that_would_not_end():
    with pytest.raises(rsm.Cancelled):
        search(time_limit=1e6, n_jobs=1, progress=lambda share: share == 0)


@pytest.mark.parametrize("criterion", "DIGE")
def test_no_step_begins_once_the_time_is_past(criterion, monkeypatch):
    """Each call of a kernel takes a second on this clock, so the calls count the overrun."""
    search(effort=0.01)  # compiles
    calls = []
    for module, name in ((schedule, "anneal"), (rounds, "descend"), (rounding, "Prices")):
        step = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, step=step: calls.append(step) or step(*a))
    monkeypatch.setattr(time, "time", lambda: float(len(calls)))
    coded = rsm.optimal_design(5, 24, criterion=criterion, time_limit=9, n_jobs=1, rng=1).coded
    assert len(calls) <= 9 + 2
    assert rsm.evaluate(coded, "quadratic").efficiency["D"] > 0
    assert_allclose(coded, coded.round(3), atol=1e-12)


@pytest.mark.parametrize(
    ("suffix", "content"), [("nbi", b""), ("nbi", b"\x80\x04rubbish"), ("nbc", b"\x80\x04")]
)
def test_a_damaged_cache_is_compiled_again_and_mended(suffix, content, tmp_path, monkeypatch):
    def triple():
        return compiling.kernel()(lambda x: 3 * x)

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    assert triple()(1) == 3
    next(tmp_path.rglob(f"*.{suffix}")).write_bytes(content)
    assert triple()(2) == 6
    mended = triple()
    assert (mended(3), sum(mended.stats.cache_hits.values())) == (9, 1)


def test_a_full_disk_does_not_stop_a_kernel(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert compiling.kernel()(lambda x: 4 * x)(2) == 8


def test_compiled_subscripts_reach_the_elements_that_python_does():
    def shuffle(cube, marks, places, strided):
        for i in range(len(places)):
            row, at = cube[i % 2, 1], places[i]
            cube[i % 2, at, 4 - i] = strided[at, 1] + row[i] if marks[i, 1] else i
            marks[i, 0] = at > 0

    results = []
    for function in (shuffle, compiling.kernel()(shuffle)):
        cube, marks = np.arange(30.0).reshape(2, 3, 5), np.arange(8).reshape(4, 2) % 3 > 0
        function(cube, marks, np.uint32([2, 0, 1, 2]), np.arange(12.0).reshape(4, 3).T)
        results.append((cube.tolist(), marks.tolist()))
    assert results[0] == results[1]
