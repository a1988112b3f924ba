"""Thread pools, and the context that their workers inherit."""

import pytest

import prodsys as ps
from prodsys.core.executors import limit_threads, parallel_map, resolve_worker_count
from prodsys.core.limits import get_limits


def test_results_keep_their_order():
    assert list(parallel_map(lambda n: n * n, range(50), 3)) == [n * n for n in range(50)]


def test_workers_inherit_limits_and_start_no_threads():
    def get_context(_):
        return get_limits().modules, resolve_worker_count()

    with ps.limits(modules=7):
        assert set(parallel_map(get_context, range(9), 2)) == {(7, 1)}


def test_thread_limit_sets_the_default_worker_count():
    with limit_threads(5):
        assert resolve_worker_count() == 5


def test_unknown_limit_is_rejected():
    with pytest.raises(ps.ProdsysError, match="did you mean 'modules'"), ps.limits(module=1):
        pass
