"""Do a scenario's events, one at a time, each at its moment in the window or as soon after it as can be."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from rtcbench.agent import procfs
from rtcbench.agent.job import Event, EventResult, Result, Scenario, ScenarioError

_MOST_OUTPUT_BYTES = 4000

Action = Callable[[Event, float], str]  # given the seconds that are left, it returns its output or raises


class CommandError(ScenarioError):
    """A command ended with `status`."""

    def __init__(self, status: int, output: str) -> None:
        super().__init__(output or f"it ended with {procfs.describe_status(status)}")
        self.status = status


def output_of(command: Sequence[str], limit_s: float) -> str:
    """The end of what it prints. It is killed at the limit, with all that it has started."""
    with tempfile.TemporaryFile(dir="/dev/shm") as file:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=True
        ) as process:
            # `wait` with a timeout would poll.
            watchdog = threading.Timer(limit_s, os.killpg, (process.pid, signal.SIGKILL))
            watchdog.start()
            status = process.wait()
            watchdog.cancel()
        file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_OUTPUT_BYTES))
        output = file.read().decode(errors="replace")
    if status:
        raise CommandError(status, output)
    return output


class Events:
    """`on_instance` does those that name one. Its thread lasts until `close`, as its children need."""

    def __init__(self, scenario: Scenario, result: Result, on_instance: Action | None) -> None:
        self._events, self._window_ns = scenario["events"], scenario["window_ns"]
        self._records = result["events"] = {}
        self._on_instance = on_instance
        self._cancelled = threading.Event()
        self._worker = ThreadPoolExecutor(1)

    def begin(self, start_ns: int) -> None:
        self._end_ns = start_ns + self._window_ns
        self._done = self._worker.submit(self._run, start_ns)

    def finish(self) -> None:
        """Raises ScenarioError unless each ran inside the window, and ended as was expected of it."""
        self._cancelled.set()
        self._done.result()
        for event in self._events:
            record, what = self._records.get(event["name"]), f"{event['name']} ({event['do']})"
            if not record or record["ended_ns"] > self._end_ns:
                raise ScenarioError(
                    f"{what} had not {'ended' if record else 'begun'} when the window closed. "
                    "Measure for longer, or give it an earlier time"
                )
            if bool(record["status"]) != (event["expect"] == "failure"):
                said = " ".join(record["output"].split())[-300:]
                raise ScenarioError(
                    f"{what} failed: {said}"
                    if record["status"]
                    else f"{what} was expected to fail, and did not"
                )

    def close(self) -> None:
        self._cancelled.set()
        self._worker.shutdown()

    def _run(self, start_ns: int) -> None:
        for event in self._events:
            if self._cancelled.wait(max(0, start_ns + event["at_ns"] - time.monotonic_ns()) / 1e9):
                return
            began_ns = time.monotonic_ns()
            if began_ns >= self._end_ns:
                return
            record: EventResult = {"began_ns": began_ns, "ended_ns": 0, "status": 0, "output": ""}
            left_s = (self._end_ns - began_ns) / 1e9
            try:
                if event["instance"] and self._on_instance:
                    record["output"] = self._on_instance(event, left_s)
                else:
                    record["output"] = output_of(event["command"], left_s)
            except (ScenarioError, OSError) as error:
                record |= {"status": getattr(error, "status", 1), "output": str(error)}
            self._records[event["name"]] = record | {"ended_ns": time.monotonic_ns()}
