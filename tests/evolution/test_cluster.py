"""Evolution on a Dask cluster."""

import threading

import pytest
from deap import base, tools

import prodsys as ps
from prodsys.core import cluster as cluster_module
from prodsys.evolution import GridArchive
from tests.evolution.spelling import FITNESS, run_evolution, summarize_result

distributed = pytest.importorskip("distributed")


def start_cluster(worker_count):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    return distributed.LocalCluster(n_workers=worker_count, processes=False, **options)


@pytest.fixture(scope="module")
def address():
    with start_cluster(2) as cluster:
        yield cluster.scheduler_address


def test_result_is_the_same_after_losing_a_worker():
    with start_cluster(2) as cluster:

        def close_worker(generation):
            if generation.number == 5:
                cluster.loop.add_callback(cluster.workers[0].close, executor_wait=False)

        remote = run_evolution(
            generations=17, scheduler=cluster.scheduler_address, callback=close_worker
        )
        assert len(cluster.scheduler.workers) == 1
    assert summarize_result(remote) == summarize_result(run_evolution(generations=17))


def test_stock_operators_give_the_local_result(address):
    toolbox = base.Toolbox()
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("select", tools.selTournament, tournsize=2)
    local, remote = (
        run_evolution(generations=8, toolbox=toolbox, scheduler=item) for item in (None, address)
    )
    assert summarize_result(remote) == summarize_result(local)


def test_map_elites_gives_the_local_archive(address):
    descriptors = {"rules": (lambda system: len(system.rules), 0, 8)}
    local, remote = (
        run_evolution(generations=8, archive=GridArchive(descriptors), scheduler=item).archive
        for item in (None, address)
    )
    assert remote.elites == local.elites


def test_remote_error_keeps_its_type_and_the_best_so_far(address):
    with pytest.raises(KeyError, match="oops") as caught:
        run_evolution(
            lambda s: {}["oops"] if len(s.rules) > 2 else 1, generations=9, scheduler=address
        )
    assert caught.value.result.score == 1


def test_cancellation_stops_a_remote_run(address):
    cancel = threading.Event()
    result = run_evolution(
        seconds=99, scheduler=address, cancel=cancel, callback=lambda _: cancel.set()
    )
    assert (result.stopped_by, result.generations) == ("cancel", 1)


def test_unpicklable_fitness_is_a_clear_error(address):
    lock = threading.Lock()
    with pytest.raises(ps.ProdsysError, match=r"cannot be sent to the Dask .* cannot pickle"):
        run_evolution(lambda system: lock and FITNESS(system), generations=2, scheduler=address)


def test_worker_with_another_release_is_rejected(address, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "99.0")
    with pytest.raises(ps.ProdsysError, match=f"must have prodsys 99.0, got {ps.__version__}"):
        run_evolution(generations=2, scheduler=address)


def test_scheduler_without_workers_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster_module, "_TIMEOUT_SECONDS", 2)
    with start_cluster(0) as cluster, pytest.raises(ps.ProdsysError, match="has no workers"):
        run_evolution(generations=2, scheduler=cluster.scheduler_address)


def test_losing_every_worker_keeps_the_best_so_far(monkeypatch):
    monkeypatch.setattr(cluster_module, "_TIMEOUT_SECONDS", 2)
    with start_cluster(1) as cluster, pytest.raises(ps.ProdsysError, match="no workers") as caught:
        run_evolution(
            generations=9,
            scheduler=cluster.scheduler_address,
            callback=lambda _: cluster.sync(cluster.workers[0].close),
        )
    assert caught.value.result.generations == 1
