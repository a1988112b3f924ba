"""A Dask cluster as a `concurrent.futures` executor."""

import importlib
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

from prodsys.core.errors import ProdsysError
from prodsys.core.version import __version__

Output = TypeVar("Output")

_TIMEOUT_SECONDS = 10  # for the scheduler to answer, and for it to have a worker


class DaskExecutor(Executor):
    """Runs jobs on the workers of a Dask client, which must have this release of prodsys."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._executor = client.get_executor(pure=False)
        self._checked_workers: set[str] = set()

    def submit(self, fn: Callable[..., Output], /, *args: Any, **kwargs: Any) -> Future[Output]:
        """Schedule `fn(*args, **kwargs)`; raise ProdsysError if the call cannot be pickled."""
        import cloudpickle  # type: ignore[import-untyped]

        try:
            # Sent as bytes, so that Dask does not search the arguments for task graphs.
            payload = cloudpickle.dumps((fn, args, kwargs))
        except (TypeError, AttributeError, RuntimeError, pickle.PickleError) as error:
            raise ProdsysError(
                f"the job cannot be sent to the Dask scheduler at {self._address}: {error}; "
                "create locks, files and connections inside your function, or omit scheduler"
            ) from error
        future: Future[Output] = self._executor.submit(_run_pickled_call, payload)
        return future

    def check_workers(self) -> int:
        """Return the total number of worker threads.

        Raises ProdsysError if no worker appears within the timeout, or one has another release.
        """
        while not (thread_counts := self._client.nthreads()):
            try:
                self._client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
            except TimeoutError:
                raise ProdsysError(
                    f"the Dask scheduler at {self._address} has no workers after "
                    f"{_TIMEOUT_SECONDS} s; start one with: dask worker {self._address}"
                ) from None
        if new_workers := sorted(thread_counts.keys() - self._checked_workers):
            self._check_releases(new_workers)
            self._checked_workers.update(new_workers)
        return int(sum(thread_counts.values()))

    def _check_releases(self, workers: list[str]) -> None:
        def get_version() -> Any:  # local, so that it is pickled by value
            try:
                return importlib.import_module("prodsys").__version__
            except ImportError:
                return "none"

        versions = self._client.run(get_version, workers=workers, on_error="ignore")
        for worker, version in versions.items():
            if version != __version__:
                raise ProdsysError(
                    f"the Dask worker at {worker} must have prodsys {__version__}, got {version}"
                )


def _run_pickled_call(payload: bytes) -> Any:
    function, arguments, keywords = pickle.loads(payload)  # noqa: S301  Dask's own transport
    return function(*arguments, **keywords)


@contextmanager
def connect_to_cluster(address: str) -> Iterator[DaskExecutor]:
    """Connect to the Dask scheduler at `address`, and check its workers."""
    try:
        from distributed import Client
    except ImportError as error:
        advice = 'in the project directory, run: pip install ".[dask]"'
        raise ProdsysError(f"scheduler requires the dask extra; {advice}") from error
    try:
        client = Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ProdsysError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        executor = DaskExecutor(client, address)
        executor.check_workers()
        yield executor
