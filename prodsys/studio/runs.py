"""Long jobs that outlive a page load, and whose latest results outlive the server."""

import json
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from pathlib import Path
from typing import Any

from prodsys.studio import storage
from prodsys.studio.jobs import start_job
from prodsys.studio.messages import format_error

Snapshot = dict[str, Any]  # JSON-serializable, and replaced rather than changed

# By tab id and run id. Another tab has no access to the run, only to its stored snapshot.
active_runs: dict[tuple[str, str], "Run"] = {}


class Run:
    """A job that publishes snapshots of its settings and its results so far.

    Every snapshot has a `title`, a `status` and a `progress` from 0 to 1, and may have an `error`.
    The job returns its final status. It polls `stop_event`, or raises `CancelledError`.
    """

    def __init__(self, tab_id: str, function: Callable[["Run"], str], snapshot: Snapshot) -> None:
        self.id, self.stop_event = secrets.token_hex(8), threading.Event()
        self.snapshot = snapshot
        self.publish(status="Starting", progress=0, error=None, is_finished=False)
        active_runs[tab_id, self.id] = self

        def run_function() -> None:
            try:
                self.publish(status=function(self), is_finished=True)
            except CancelledError:
                self.publish(status="Stopped", is_finished=True)
            except Exception as error:
                self.publish(status="Failed", error=format_error(error), is_finished=True)
            finally:
                del active_runs[tab_id, self.id]

        self.future = start_job(run_function, threading.Event())

    def publish(self, **changes: Any) -> None:
        """Update the snapshot and store it."""
        self.snapshot = self.snapshot | changes
        storage.write_file(_get_snapshot_path(self.id), json.dumps(self.snapshot).encode())


def read_snapshot(run_id: str) -> Snapshot:
    """Return the stored snapshot of a run that this tab is not executing, or else an empty one."""
    snapshot = storage.read_state(_get_snapshot_path(run_id))
    if snapshot and not snapshot["is_finished"]:
        is_active = any(key[1] == run_id for key in [*active_runs])
        cause = "Copied from a run in another tab" if is_active else "Interrupted by a restart"
        return snapshot | {"status": cause}
    return snapshot


def _get_snapshot_path(run_id: str) -> Path:
    return storage.get_directory("runs") / f"{run_id}.json"
