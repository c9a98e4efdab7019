"""A load in a container: a user's own image, or the target's programs mounted into the monitor's."""

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtcbench.agent import procfs, traits
from rtcbench.agent.barrier import readable
from rtcbench.agent.job import Load, LoadResult, Scenario, ScenarioError
from rtcbench.agent.loads.process import ProcessLoad
from rtcbench.agent.modes import Mode, bind, excused
from rtcbench.agent.modes.container import Container, Tenant, confined_spec, last_lines, log_to, program_keys
from rtcbench.agent.processes import policy_name, standing
from rtcbench.agent.settings import budgets

_PROGRAMS = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64")))
_WORK = Path("/work")

_REFUSED = 75  # rt-admit's exit status
_CLEARING_LIMIT_S = 60


class ContainerLoad(ProcessLoad):
    def __init__(
        self, load: Load, scenario: Scenario, cgroup: Path | None, mode_of: Callable[[str], Mode]
    ) -> None:
        super().__init__(load, scenario, cgroup, mode_of)
        mode = mode_of(load["mode"])
        assert isinstance(mode, Container)
        self._mode = mode
        os.chown(self.folder, mode.uid, mode.gid)
        # After `init` the container's first process exists, and waits to run the command.
        self._path = mode.create(self.name, self.spec(mode, cgroup), then="init")
        state = mode.podman.call("GET", f"{self._path}/json")["State"]
        self.conmon = os.pidfd_open(state["ConmonPid"])
        # An image that names a user runs as one of its owner's subordinate ids.
        self._owner_uid = procfs.owner(state["ConmonPid"])
        self.adopt(state["Pid"])

    def spec(self, mode: Container, cgroup: Path | None) -> dict[str, Any]:
        spec = confined_spec(self.name, mode.image, cgroup) | log_to(self.log) | {"read_write_tmpfs": True}
        if program := self.load["program"]:
            return spec | program_keys(program, mode.podman)
        mounts = [bind(path.resolve(), path, "ro") for path in _PROGRAMS if path.exists()]
        return spec | {
            "entrypoint": self.command,
            "mounts": [*mounts, bind(self.folder, _WORK, "rw")],
            "work_dir": str(_WORK),
            "env": {"PATH": os.environ["PATH"]},
        }

    def pin(self) -> None:
        try:
            os.sched_setaffinity(self.family.leader, self.cpus)
        except OSError as error:
            raise ScenarioError(f"{self.name} could not have CPU {self.load['cpu']}: {error}") from error

    def launch(self) -> None:
        self.pin()
        self._mode.podman.call("POST", f"{self._path}/start")

    def status(self) -> int:
        self._mode.podman.thaw()  # it may be frozen, for a measurement that is now lost
        return int(self._mode.podman.call("POST", f"{self._path}/wait"))

    def said(self) -> list[str]:
        return last_lines(self.log)

    def granted(self) -> LoadResult:
        found = super().granted()
        judged = found["granted"] | {"owner_uid": self._owner_uid}
        if objection := self._mode.objection(excused(judged, self.load["program"])):
            raise ScenarioError(f"{self.name} should be {self.load['mode']}, but {objection}")
        return found

    def interrupt(self) -> None:
        # conmon has to go for the reason in `Container.let_go`, but stress-ng still writes to its pipe.
        self._tell_conmon(signal.SIGSTOP)
        super().interrupt()

    def close(self) -> None:
        self._tell_conmon(signal.SIGKILL)
        os.close(self.conmon)
        super().close()

    def _tell_conmon(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.conmon, number)


class TenantLoad(ContainerLoad):
    """A tenant's, with the record of what rt-admit answered and of the limits that it ran into."""

    def spec(self, mode: Container, cgroup: Path | None) -> dict[str, Any]:
        assert isinstance(mode, Tenant)
        self._tenant = mode
        spec = super().spec(mode, None)
        if not self.load["reservation"]:
            return spec
        self.launchers = 2
        return mode.under_rt_admit(spec, self.load["reservation"])

    def pin(self) -> None:
        if not self.load["reservation"]:  # otherwise rt-admitd moves it to its core
            super().pin()

    def launch(self) -> None:
        super().launch()
        if self.load["reservation"]:
            self.await_that(lambda: self.family.scan() != [] and bool(self._holder()), "got no reservation")

    def open(self) -> None:
        self._hits_before = budgets.limit_hits(self._tenant.uid)

    def granted(self) -> LoadResult:
        hits = budgets.limit_hits(self._tenant.uid)
        found = super().granted()
        found["limit_hits"] = {key: hits[key] - self._hits_before[key] for key in hits}
        if self.load["reservation"]:
            if not ((pid := self._holder()) and (entry := budgets.reservation_of(pid))):
                raise ScenarioError(f"{self.name} lost its reservation during the measurement")
            found |= {
                "granted": standing(pid),
                "admission": f"granted {entry['share']} of CPU {entry['cpu']}",
            }
        return found

    def _holder(self) -> int | None:
        for pid in self.family.members:
            with contextlib.suppress(ProcessLookupError):
                if traits.policy(policy_name(pid)).reservation:
                    return pid
        return None


class RefusedLoad(TenantLoad):
    """It is meant to be refused. Its request follows all the others, and nothing of it runs afterwards."""

    pausable = polled = False

    def begin(self) -> None:
        ContainerLoad.launch(self)
        self.await_that(self._answered, "got no answer from rt-admit")
        if self.status() != _REFUSED:
            super().check()
        self.forget()
        readable(self.conmon, _CLEARING_LIMIT_S)  # its clearing up is not to be measured

    def _answered(self) -> bool:
        self.family.scan()
        if self._holder():
            raise ScenarioError(f"{self.name} was expected to be refused, but got its reservation")
        return self.has_ended()

    def check(self) -> None:
        pass

    def cpu_ns(self, thorough: bool) -> int:
        return 0

    def hindrance(self) -> None:
        return None

    def granted(self) -> LoadResult:
        return {"admission": " ".join(self.said()).removeprefix("rt-admit: ").strip()}
