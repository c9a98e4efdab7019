"""The events that act on a program. An update takes the steps that rt-update takes on a deployed unit."""

import contextlib
import signal
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from rtcbench.agent import environment
from rtcbench.agent.barrier import readable
from rtcbench.agent.events import output_of
from rtcbench.agent.job import Event, Program, ScenarioError
from rtcbench.agent.program.contained import Contained
from rtcbench.agent.program.running import OnTarget, Running

_LOOK_EVERY_S = 0.02
_PARTING_S = 10


class Life(NamedTuple):
    """One start of a program. `ended` becomes readable when it ends."""

    running: Running
    ended: int


class Keeper(Protocol):
    """Whoever measures the programs."""

    present: dict[str, Life]  # of each instance that runs

    def begin(self, name: str, program: Program | None) -> Life:
        """Start it once more: as `program`, or else as what it last was."""

    def follow(self, life: Life) -> None:
        """Find its threads, and count their jobs as the instance's."""

    def rely_on(self, life: Life) -> None:
        """Make it the present one, whose end is then a fault."""

    def release(self, name: str) -> Life:
        """Undo that."""

    def keep_output(self, running: Running) -> None: ...


class Lifecycle:
    """Called, it does one event. After a failure the old version runs on, unless it was stopped."""

    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper

    def __call__(self, event: Event, left_s: float) -> str:
        self._until_s = time.monotonic() + left_s
        name, do = str(event["instance"]), event["do"]
        if do == "start":
            return self._start(name, None)
        if not (old := self._keeper.present.get(name)):
            raise ScenarioError(f"{name} is not running")
        if do in ("exec", "healthcheck"):
            assert isinstance(old.running, Contained)
            return output_of(old.running.podman_command(do, event["command"]), left_s)
        if do == "update" and old.running.program.get("handover"):
            return self._hand_over(old, event)
        if do in ("update", "restart") and old.running.program.get("turn"):
            return self._take_turn(old, event["program"])
        self._end(self._keeper.release(name), politely=do != "kill")
        return self._start(name, event["program"]) if do in ("update", "restart") else ""

    def _start(self, name: str, program: Program | None) -> str:
        self._install(self._keeper.begin(name, program))
        return ""

    def _install(self, new: Life) -> None:
        try:
            self._keeper.follow(new)
        except ScenarioError:
            self._end(new, politely=False)
            raise
        self._keeper.rely_on(new)

    def _take_turn(self, old: Life, program: Program | None) -> str:
        """The new container waits in rt-admit, ready, for the old program to end."""
        assert isinstance(old.running, OnTarget)
        (waiting := old.running.channel / "waiting").unlink(missing_ok=True)
        new = self._keeper.begin(old.running.name, program)
        try:
            self._await(new, waiting.exists)
        except ScenarioError:
            self._end(new, politely=False)
            raise
        self._keeper.release(old.running.name)
        signal.pidfd_send_signal(old.ended, signal.SIGTERM)
        # Looking for threads is work that would delay the new ones, but the kernel's events must not wait.
        if old.running.first["watch"]["method"] not in ("kernel", "both"):
            old.running.stop(old.ended, politely=True)
        try:
            self._install(new)
        finally:
            self._end(old, politely=True)
        return ""

    def _hand_over(self, old: Life, event: Event) -> str:
        def steer(verb: str) -> str:
            assert isinstance(old.running, OnTarget)
            return output_of(
                [str(environment.program_path("rt-handover")), verb, str(old.running.channel)], 60
            )

        steer("invite")
        steer("hold")
        new = self._keeper.begin(old.running.name, event["program"])
        try:
            # With the old one's priority, its warming up would keep that from running.
            self._await(new, lambda: steer("state") == "ready\n")
            self._keeper.follow(new)
            steer("go")
            self._await(new, lambda: steer("state") == "probation\n")
            passed_s = time.monotonic() + event["probation_ns"] / 1e9
            self._await(new, lambda: bool(steer("state")) and time.monotonic() > passed_s)
            self._keeper.release(old.running.name)
            steer("commit")
        except ScenarioError as error:
            cause = " ".join(str(error).split())
            with contextlib.suppress(ScenarioError):
                try:
                    steer("state")
                except ScenarioError as verdict:  # it says more than that the program has ended
                    cause = str(verdict).strip()
                steer("recall")
            self._keeper.rely_on(old)
            time.sleep(2 * old.running.first["watch"]["period_ns"] / 1e9)
            self._end(new, politely=False)
            raise ScenarioError(f"{cause}, and the old version carries on") from None
        self._keeper.rely_on(new)
        readable(old.ended, _PARTING_S)
        self._end(old, politely=False)
        return ""

    def _await(self, life: Life, condition: Callable[[], bool]) -> None:
        while not readable(life.ended, _LOOK_EVERY_S):
            if condition():
                return
            if time.monotonic() > self._until_s:
                raise ScenarioError("the new version was not ready when the window closed")
        raise ScenarioError(f"the new version {life.running.last_words()}")

    def _end(self, life: Life, politely: bool) -> None:
        life.running.stop(life.ended, politely)
        readable(life.ended, _PARTING_S)
        self._keeper.keep_output(life.running)
        life.running.remove()
