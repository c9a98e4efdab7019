"""A target at the far end of a link. All that SSH, a serial line, labgrid and AMD's QEMU have in common."""

import contextlib
import json
import os
import secrets
import signal
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from rtcbench import durable
from rtcbench.errors import InputError, RtcbenchError, RunError
from rtcbench.targets import xen
from rtcbench.targets.base import Delivery, Facts, Target
from rtcbench.targets.console import Console
from rtcbench.targets.detached import DetachedJob, Watch, overheard, unpack
from rtcbench.targets.link import Link, Session, UnreachableError

_FOLDER = PurePosixPath("/var/lib/rtcbench")
_NOTES = "remote.json"
_ARCHIVE = "out.tgz"
_FIRST_OUTPUT_S = 300


@dataclass(frozen=True)
class Settings:
    """Where jobs go on the target, and how long it may take to boot or to come back."""

    folder: PurePosixPath = _FOLDER
    boot_s: float = 300
    reconnect_s: float = 300


class RemoteTarget(Target):
    """`make_link` is given the delivery's folder."""

    def __init__(self, facts: Facts, make_link: Callable[[Path], Link], settings: Settings) -> None:
        self.facts = facts
        self._make_link = make_link
        self._settings = settings
        self._announce: Callable[[str], None] = lambda _: None
        self._watched: dict[PurePosixPath, Console] = {}

    def prepare(self, announce: Callable[[str], None]) -> dict[str, Any]:
        """Find a wrong key or a missing cable before a run begins. A board that we boot may be off."""
        self._announce = announce
        if not self.facts.reboots:
            with self.session(Path(), lambda _: None) as session:
                try:
                    session.connect(0)
                except RunError as error:
                    raise InputError(f"{self.facts.name}: {error}") from error
        return {}

    def execute(self, delivery: Delivery, console: Console) -> None:
        folder = self._settings.folder / secrets.token_hex(4)
        self._watched[folder] = console
        with self.session(delivery.folder, console.feed) as session:
            job = DetachedJob(session, folder)
            try:
                if self.facts.reboots:
                    console.enter("booting the target", self._settings.boot_s)
                    session.boot(self._settings.boot_s)
                    if session.run(xen.command(delivery.setup)):
                        console.enter("booting the target into or out of Xen", self._settings.boot_s)
                        session.boot(self._settings.boot_s)
                console.enter("delivering the job", _FIRST_OUTPUT_S)
                session.connect(session.patience_s)
                self._run(job, delivery, console)
            except RunError as error:
                raise console.failure(str(error)) from error
        if (status := console.exit_status or 0) - 128 in set(signal.Signals):
            raise console.failure(f"the job was killed by {signal.Signals(status - 128).name}")
        console.check_exit()

    def collect(self, delivery: Delivery) -> None:
        """A job that an earlier rtcbench left running is followed to its end."""
        if (delivery.folder / _NOTES).exists() and not (delivery.folder / _ARCHIVE).exists():
            self._recover(delivery)
        if (delivery.folder / _ARCHIVE).exists():
            unpack(delivery.folder / _ARCHIVE, delivery.folder)

    def _run(self, job: DetachedJob, delivery: Delivery, console: Console) -> None:
        notes = {"folder": str(job.folder), "log": os.path.relpath(console.log, delivery.folder)}
        durable.replace(delivery.folder / _NOTES, json.dumps(notes).encode())
        try:
            job.deliver(delivery)
            console.enter("starting the job", _FIRST_OUTPUT_S)
            Watch(job, console, self._announce).until_exit()
        except UnreachableError:
            raise
        except (RunError, KeyboardInterrupt):
            if not console.panicked:
                self._abandon(job, delivery)
            raise
        console.enter("fetching the results", _FIRST_OUTPUT_S)
        self._bring_back(job, delivery)

    def _abandon(self, job: DetachedJob, delivery: Delivery) -> None:
        """Stop the job and save what it has written, without hiding the reason why."""
        job.session.patience_s = 0
        try:
            self._bring_back(job, delivery)
        except RtcbenchError as error:
            self._announce(f"the job in {job.folder} on the target may still be running: {error}")

    def _bring_back(self, job: DetachedJob, delivery: Delivery) -> None:
        if job.exists():
            job.fetch(delivery.folder / _ARCHIVE)
        job.remove()
        (delivery.folder / _NOTES).unlink()

    def _recover(self, delivery: Delivery) -> None:
        notes = json.loads((delivery.folder / _NOTES).read_bytes())
        folder = PurePosixPath(notes["folder"])
        ours = self._watched.get(folder)
        console = ours or Console(delivery.folder / notes["log"])
        with self.session(delivery.folder, console.feed) as session:
            job = DetachedJob(session, folder)
            self._reach(session, ours)
            if job.exists() and not job.state().fault:
                if ours:
                    raise RunError(f"the job in {folder} on the target is still running")
                self._announce("the job is still running on the target: waiting for it (Ctrl-C stops it)")
                self._await(job, delivery, console)
            self._bring_back(job, delivery)

    def _reach(self, session: Session, ours: Console | None) -> None:
        if not (session.link.dies_with_us or (ours and ours.panicked and self.facts.reboots)):
            # It may be only the link, so the power is not cut under a job unless the user resumes.
            may_restart = self.facts.reboots and not ours
            try:
                return session.connect(session.patience_s if may_restart else 0)
            except UnreachableError as error:
                if not may_restart:
                    raise
                self._announce(str(error))
        self._announce("restarting the target, to fetch what the job had saved")
        return session.boot(self._settings.boot_s)

    def _await(self, job: DetachedJob, delivery: Delivery, console: Console) -> None:
        try:
            Watch(job, console, self._announce).until_exit()
        except KeyboardInterrupt:
            self._abandon(job, delivery)
            raise console.failure("interrupted") from None
        except UnreachableError:
            raise
        except RunError as error:
            self._announce(f"while {console.stage}: {error}")

    @contextlib.contextmanager
    def session(self, folder: Path, log: Callable[[bytes], None]) -> Iterator[Session]:
        """A shell on the target. `log` gets all else that it says."""
        link = self._make_link(folder)
        try:
            yield Session(link, lambda text: log(overheard(text)), self._settings.reconnect_s)
        finally:
            link.release()
