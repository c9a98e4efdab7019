"""What is asked of a user's program while it runs, wherever that is."""

import contextlib
import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path

from rtcbench.agent import processes, procfs
from rtcbench.agent.barrier import readable
from rtcbench.agent.job import Granted, Instance
from rtcbench.agent.modes import Mode
from rtcbench.agent.program import header

LOG_BYTES = 1 << 20

_PARTING_S = 5


class Running(ABC):
    """`threads` are its instances in the job. `start` sets `pid`, and `logs` if it has any.

    Each start of a program has one of these. `label` tells it from the one that was started `earlier`.
    """

    under_rt_admit = False
    quiet = False  # it cannot be asked anything during a measurement

    def __init__(
        self,
        threads: Sequence[Instance],
        mode_of: Callable[[str], Mode],
        expected_jobs: int,
        stack: contextlib.ExitStack,
        earlier: "Running | None" = None,
    ) -> None:
        self.first, self.expected_jobs = threads[0], expected_jobs
        self.name, self.program = self.first["watch"]["instance"], self.first["program"]
        self.life: int = earlier.life + 1 if earlier else 1
        self.label = self.name + f"-v{self.life}" * bool(earlier)
        self.pid, self._earlier = 0, earlier
        self.logs: Sequence[header.AnyLog] = ()
        self._threads, self._mode_of, self._stack = threads, mode_of, stack

    @abstractmethod
    def start(self, cgroup: Path | None) -> None: ...

    @abstractmethod
    def watch_end(self) -> int:
        """A new descriptor, which is readable once the program has ended."""

    @abstractmethod
    def last_words(self) -> str:
        """How it ended, to follow its name."""

    @abstractmethod
    def stop(self, ended: int, politely: bool = False) -> None:
        """`ended` is from `watch_end`. `politely` first gives it time to write its files."""

    @abstractmethod
    def threads(self) -> list[processes.Thread]: ...

    @abstractmethod
    def schedule(
        self, tid: int, policy: str, priority: int, cpu: int, reservation: tuple[int, int, int]
    ) -> list[str]:
        """As `processes.schedule`."""

    @abstractmethod
    def granted(self, tid: int) -> Granted:
        """A thread's policy, CPUs and memory lock."""

    @abstractmethod
    def place(self, tid: int) -> Granted:
        """The evidence that a thread is where its mode says."""

    @abstractmethod
    def page_faults(self, tid: int) -> int: ...

    def remove(self) -> None:  # noqa: B027
        """Clear away what is left of it, once it has ended."""

    def clock_offset_ns(self) -> int:
        """Its clock less the agent's."""
        return 0

    def output(self) -> bytes:
        """The end of what it has printed, once it has ended."""
        return b""


class OnTarget(Running):
    """Under the target's own kernel. Its `pid` is 0 if it ended at once."""

    _logs: Path | None = None

    def start(self, cgroup: Path | None) -> None:
        self._owner_uid = os.getuid()
        owner = self._mode_of(self.first["mode"]).uid
        if self.first["watch"]["method"] in ("header", "both"):
            self._logs = header.folder_of(self.name)
        if self._earlier:
            self.logs = [log for log in self._earlier.logs if not log.thread()]
        elif self._logs:
            count = len(self._threads) * (self.first["lives"]["most"] if "lives" in self.first else 1)
            self.logs = logs = header.make_logs(self._logs, owner, count, self.expected_jobs)
            for log in logs:
                self._stack.callback(log.close)
        if not self._earlier and (self.program.get("handover") or self.program.get("turn")):
            header.make_folder(self.channel, owner)
            self.channel.chmod(0o777)  # for whichever user the image names
        self._start(cgroup)

    @property
    def channel(self) -> Path:
        """What its versions share."""
        return header.folder_of(self.name).with_name("channel")

    def prepare(self, pid: int) -> None:
        """A later version has work to do before it can be found, so a lone thread gets its priority early."""
        first = self.first
        if (
            self._earlier
            and len(self._threads) == 1
            and first["priority"]
            and not self.program.get("handover")
        ):
            processes.schedule(pid, first["policy"], first["priority"], first["cpu"] or 0, (0, 0, 0))

    @abstractmethod
    def _start(self, cgroup: Path | None) -> None: ...

    @abstractmethod
    def status(self) -> int:
        """Once it has ended."""

    def watch_end(self) -> int:
        try:
            return os.pidfd_open(self.pid)
        except OSError:
            return os.eventfd(1)

    def last_words(self) -> str:
        how = procfs.describe_status(self.status())
        lines = self.output().decode(errors="replace").splitlines()[-2:]
        said = " ".join(word for line in lines for word in line.split())[-300:]
        return f"ended with {how}" + (f", saying {said!r}" if said else "")

    def stop(self, ended: int, politely: bool = False) -> None:
        with contextlib.suppress(OSError):
            if politely:
                signal.pidfd_send_signal(ended, signal.SIGTERM)
                readable(ended, within_s=_PARTING_S)
            signal.pidfd_send_signal(ended, signal.SIGKILL)

    def threads(self) -> list[processes.Thread]:
        return processes.threads(self.pid)

    def place(self, tid: int) -> Granted:
        return {**procfs.confinement(tid), "host_uid": procfs.owner(tid), "owner_uid": self._owner_uid}

    schedule = staticmethod(processes.schedule)
    granted = staticmethod(processes.granted)
    page_faults = staticmethod(processes.page_faults)
