"""A program in a container: one that the experiment describes, or that a Quadlet unit deploys."""

import contextlib
import re
import subprocess
import time
from pathlib import Path
from typing import Any

from rtcbench.agent import procfs
from rtcbench.agent.job import CHANNEL_INSIDE, LOGS_INSIDE, PROGRAMS, Granted, ScenarioError
from rtcbench.agent.modes import bind
from rtcbench.agent.modes.container import Container, confined_spec, container_spec, program_keys
from rtcbench.agent.podman import LABEL, as_user
from rtcbench.agent.program import header
from rtcbench.agent.program.running import LOG_BYTES, OnTarget

_LOG_PREFIX = re.compile(rb"(?m)^\S+ std(?:out|err) [FP] ")
_PODMAN_EVENT = re.compile(rb"[0-9-]{10} .* m=\+|[0-9a-f]{64}$")
_UNLIMITED = 2**64 - 1
_GENERATOR = "/usr/lib/systemd/system-generators/podman-system-generator"
_LIMIT_S = 300


class Contained(OnTarget):
    """In a container that is confined as a monitor's is, but for what the experiment gives it."""

    def _start(self, cgroup: Path | None) -> None:
        mode = self.mode()
        # What the user may have is held against the most that any thread asks for.
        most = self.first | {"priority": max(each["priority"] for each in self._threads)}
        spec = mode.admitted(self._spec(mode, cgroup), most)
        if self.program.get("turn"):
            spec = mode.under_rt_admit(spec, [f"--turn={CHANNEL_INSIDE}"])
        if not (self._earlier and self.first["priority"]):
            self.adopt(mode.create(self.label, spec, then="start"))
            return
        self.adopt(mode.create(self.label, spec, then="init"))
        self.prepare(self.pid)
        mode.podman.call("POST", f"{self._path}/start")

    def remove(self) -> None:
        self.mode().remove(self.label)

    def podman_command(self, do: str, command: list[str]) -> list[str]:
        """The command line of an exec, or of its health check."""
        return self._podman.client(*(("exec", self._id, *command) if do == "exec" else (do, "run", self._id)))

    def mode(self) -> Container:
        mode = self._mode_of(self.first["mode"])
        assert isinstance(mode, Container)
        return mode

    def adopt(self, path: str) -> None:
        self._podman = self.mode().podman
        about = self._podman.call("GET", f"{path}/json")
        self._path, self._id, self.pid = path, about["Id"], about["State"]["Pid"]
        self._runtime = about["OCIRuntime"]
        self._log = about["HostConfig"]["LogConfig"]
        self.under_rt_admit = Path(about["Path"]).name == "rt-admit"
        with contextlib.suppress(OSError, KeyError):
            # An image that names a user runs as one of its owner's subordinate ids.
            self._owner_uid = procfs.owner(about["State"]["ConmonPid"])

    def place(self, tid: int) -> Granted:
        return {**super().place(tid), "runtime": self._runtime}

    def status(self) -> int:
        self._podman.thaw()
        for _ in range(50):
            if not (state := self._podman.call("GET", f"{self._path}/json")["State"])["Running"]:
                break
            time.sleep(0.1)
        return int(state["ExitCode"])

    def output(self) -> bytes:
        if self._log["Type"] == "journald":
            return journal(f"CONTAINER_ID_FULL={self._id}")
        # conmon begins the file again whenever it reaches its limit.
        with contextlib.suppress(OSError):
            return _LOG_PREFIX.sub(b"", Path(self._log["Path"]).read_bytes())
        return b""

    def _spec(self, mode: Container, cgroup: Path | None) -> dict[str, Any]:
        monitors = [container_spec(each, mode.image, Path(), cgroup) for each in self._threads]
        spec = monitors[0] | program_keys(self.program, mode.podman)
        spec["devices"] += monitors[0].get("devices", [])
        spec["cap_add"] = sorted({name for each in monitors for name in each["cap_add"]})
        spec["name"] = confined_spec(self.label, "", None)["name"]
        spec["log_configuration"] = {"driver": self.program.get("log_driver", "k8s-file"), "size": LOG_BYTES}
        # Nobody knows how much the program will lock, or which priorities its other threads take.
        limits = {"memlock": _UNLIMITED, "rtprio": 99}
        if mode.uid:
            theirs = {"memlock": "Max locked memory", "rtprio": "Max realtime priority"}
            limits = {kind: int(min(most, mode.podman.limit(theirs[kind]))) for kind, most in limits.items()}
        spec["r_limits"] = [{"type": kind, "soft": most, "hard": most} for kind, most in limits.items()]
        if self._logs:
            spec["mounts"].append(bind(self._logs, LOGS_INSIDE, "rw"))
            spec["env"] = spec["env"] | header.environment(LOGS_INSIDE)
        if self.program.get("handover") or self.program.get("turn"):
            spec["mounts"].append(bind(self.channel, CHANNEL_INSIDE, "rw"))
        if self.program.get("handover"):
            spec["env"] = spec["env"] | {"RT_HANDOVER": CHANNEL_INSIDE}
        if health := self.program.get("health"):
            spec["healthconfig"] = {"Test": ["CMD", *health], "Timeout": _LIMIT_S * 10**9, "Retries": 1}
            spec |= {"healthLogDestination": "local"}
        if "pod" in self.program:
            spec["pod"] = self._pod(mode, spec.pop("netns"), spec.pop("shm_size"))
            del spec["ipcns"]
        return spec

    def _pod(self, mode: Container, network: dict[str, str], shm_bytes: int | None) -> str:
        """It is made for its first member."""
        name = f"rtcbench-{self.program['pod']}"
        if not any(pod["Name"] == name for pod in mode.podman.call("GET", "/pods/json")):
            pod = {"name": name, "labels": {LABEL: "1"}, "netns": network, "shm_size": shm_bytes}
            mode.podman.call("POST", "/pods/create", pod)
            mode.pods.append(name)
        return name


def journal(*matches: str) -> bytes:
    """The end of the journal's messages that journalctl picks by these."""
    command = ["journalctl", "--quiet", "--output=cat", "--lines=10000", *matches]
    with contextlib.suppress(OSError):
        return subprocess.run(command, capture_output=True).stdout[-LOG_BYTES:]
    return b""


class Unit(Contained):
    """Podman's own generator makes its service, and systemd runs that. The host has changed its files."""

    def _start(self, cgroup: Path | None) -> None:
        podman = self.mode().podman
        self._user = podman.user
        self._as_theirs = ["--user"] * bool(self._user.pw_uid)
        podman.load(self.program)
        self._service = Path(next(iter(self.program["units"]))).with_suffix(".service").name
        self._install(self._generated())
        self._stack.callback(self.remove)
        self._systemctl("daemon-reload")
        self._since_s = time.time()
        started = self._systemctl("start", self._service)
        with contextlib.suppress(ScenarioError):  # it is removed as soon as it ends
            self.adopt(f"/containers/{self.program['container']}")
        if started.returncode and not self.pid:
            said = self.output().decode(errors="replace").splitlines()[-2:] or started.stderr.splitlines()
            raise ScenarioError(f"{self.name} could not start. {' '.join(said)[-400:]}")

    def status(self) -> int:
        # Stopping waits for the service's own end, and so for its status.
        self.mode().podman.thaw()
        self._systemctl("stop", self._service)
        return int(self._systemctl("show", "--value", "--property=ExecMainStatus", self._service).stdout)

    def output(self) -> bytes:
        """Its own or, if it said nothing, Podman's errors."""
        since = f"--since=@{self._since_s:.6f}"
        if own := journal(since, f"CONTAINER_NAME={self.program['container']}"):
            return own
        said = journal(since, f"_SYSTEMD_{'USER_' * len(self._as_theirs)}UNIT={self._service}")
        return b"".join(line for line in said.splitlines(keepends=True) if not _PODMAN_EVENT.match(line))

    def _generated(self) -> list[Path]:
        """Its services, and again those of earlier units, since a pod's service names its members."""
        sources, out = (Path(PROGRAMS, f"{kind}-{self._user.pw_uid}") for kind in ("units", "services"))
        for folder in (sources, out):
            folder.mkdir(exist_ok=True)
        for name, text in self.program["units"].items():
            (sources / name).write_text(text, "utf-8")
        command = [
            "env",
            f"QUADLET_UNIT_DIRS={sources}",
            _GENERATOR,
            *self._as_theirs,
            "--no-kmsg-log",
            str(out),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=_LIMIT_S)
        if not (out / self._service).exists():
            raise ScenarioError(
                f"{self.name} could not start. Quadlet: {' '.join(done.stderr.split())[-400:]}"
            )
        return sorted(out.glob("*.service"))

    def _install(self, services: list[Path]) -> None:
        folder = Path(
            f"/run/user/{self._user.pw_uid}/systemd/user" if self._as_theirs else "/run/systemd/system"
        )
        subprocess.run(as_user(self._user, ["mkdir", "-p", str(folder)]), check=False)
        self._installed = [folder / each.name for each in services]
        for source, copy in zip(services, self._installed, strict=True):
            copy.unlink(missing_ok=True)
            copy.symlink_to(source)

    def remove(self) -> None:
        names = [each.name for each in self._installed if each.exists()]
        for order in ("stop", "reset-failed") if names else ():
            self._systemctl(order, *names)
        for each in self._installed:
            each.unlink(missing_ok=True)
        for network in (Path(name).stem for name in self.program["units"] if name.endswith(".network")):
            with contextlib.suppress(ScenarioError):  # another of the units still has it, or has removed it
                self.mode().podman.call("DELETE", f"/networks/{network}")

    def _systemctl(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = as_user(self._user, ["systemctl", *self._as_theirs, *arguments])
        try:
            return subprocess.run(command, capture_output=True, text=True, timeout=_LIMIT_S, cwd="/")
        except subprocess.TimeoutExpired:
            raise ScenarioError(f"{self.name}: `systemctl {' '.join(arguments)}` did not return") from None
