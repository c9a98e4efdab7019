"""What every target offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rtcbench.errors import InputError
from rtcbench.runfolder.model import USUAL_BOOT, Boot, Clock
from rtcbench.targets.console import Console


@dataclass(frozen=True)
class Facts:
    """What is known before anything boots. For None, the agent checks on the target before it measures."""

    name: str
    clock: Clock = "host"
    emulated: bool = False
    cpus: frozenset[int] | None = None
    backends: tuple[str, ...] | None = None
    disk_bytes: int | None = None
    reboots: bool = False
    disposable: bool = False  # nothing but the results outlives a boot
    own_kernel: bool = False  # the quick image has the user's in place of Debian's
    profile: str | None = None  # the only one that it has
    cannot_measure: str = ""  # the reason


@dataclass(frozen=True)
class Delivery:
    """One job for one boot.

    The target copies the files of `inbox` into an empty folder, makes `out` there, runs `sh ./start` in that
    folder, and copies `out` back as `outbox`. It may keep notes of its own in `folder`, which outlives a
    killed rtcbench.
    """

    folder: Path
    boot: int = 1
    output_bytes: int = 0
    setup: Boot = USUAL_BOOT
    explain: bool = False

    @property
    def inbox(self) -> Path:
        return self.folder / "in"

    @property
    def outbox(self) -> Path:
        return self.folder / "out"

    @property
    def recording(self) -> tuple[Path, Path]:
        """Where a target that is to `explain` leaves the wake-ups' paths, and the kernel's symbols."""
        return self.folder / "paths", self.folder / "symbols" / "out" / "kallsyms"


class Target(ABC):
    """A place where jobs run."""

    facts: Facts

    def require_explain(self) -> None:
        """Raise InputError unless a delivery may ask to `explain`."""
        raise InputError(
            "explain: instructions are counted only with --target qemu, the quick image and the virtual clock"
        )

    def prepare(self, announce: Callable[[str], None]) -> dict[str, Any]:
        """Build what is needed, and return the fields of the run's Environment that only the host knows."""
        return {}

    def prepare_boot(self, boot: Boot, announce: Callable[[str], None]) -> dict[str, str]:
        """The same for a boot that is not the usual one. Where a target cannot choose, the agent checks."""
        return {}

    @abstractmethod
    def execute(self, delivery: Delivery, console: Console) -> None:
        """Run the job to its end, in a fresh boot if `facts.reboots`, feeding its output to `console`.

        Calls `console.check()` at least every second. Raises RunError if the job cannot finish. However it
        ends, Ctrl-C included, it leaves no process behind.
        """

    @abstractmethod
    def collect(self, delivery: Delivery) -> None:
        """Fill the outbox with all that the job has written, or raise.

        It works after a failure too, and for a later rtcbench. It bears repeating for as long as the
        delivery's folder exists, whatever became of the last outbox.
        """
