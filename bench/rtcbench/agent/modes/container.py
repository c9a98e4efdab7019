"""The monitor in a container: root's, an ordinary user's or a tenant's."""

import contextlib
import os
import pwd
import signal
import subprocess
from pathlib import Path
from typing import Any

from rtcbench.agent import cores, procfs, traits
from rtcbench.agent.environment import archive_path
from rtcbench.agent.job import Granted, Instance, Job, Program, ScenarioError
from rtcbench.agent.modes import Mode, bind, monitor_arguments
from rtcbench.agent.podman import LABEL, Podman

_MOUNT = Path("/scenario")

BENCH_USER = "rt"

_PREFIX = "rtcbench-"  # so that no tenant of the target's own is ever replaced or removed
_CLIENT, _SOCKET_FOLDER = Path("/usr/bin/rt-admit"), Path("/run/rt-admit")


def confined_spec(name: str, image: str, cgroup: Path | None) -> dict[str, Any]:
    """What Podman is told of every container, a monitor's or a load's."""
    spec: dict[str, Any] = {
        "image": image,
        "name": f"rtcbench-{name}",
        "labels": {LABEL: "1"},
        "netns": {"nsmode": "none"},
        "read_only_filesystem": True,
        "volatile": True,  # as --rm implies: no flush of the disk when its root is unmounted
        "no_new_privileges": True,
        "cap_drop": ["all"],
        # With no network and one user, there is no use for the files that Podman would generate.
        "use_image_hosts": True,
        "use_image_resolve_conf": True,
        "manage_password": False,
    }
    if cgroup:
        spec["cgroup_parent"] = f"/{cgroup.name}"
    return spec


def container_spec(instance: Instance, image: str, folder: Path, cgroup: Path | None) -> dict[str, Any]:
    """Podman's description of one monitor. docs/how-it-works.md has the same as a `podman run`."""
    limits = {"rtprio": instance["priority"], "memlock": instance["memlock_bytes"]}
    spec = confined_spec(instance["name"], image, cgroup) | {
        "command": monitor_arguments(instance, _MOUNT),
        "mounts": [bind(folder, _MOUNT, "rw"), *instance.get("mounts", ())],
        "ipcns": {"nsmode": "none"},
        "read_write_tmpfs": False,
        # Limits are enough for FIFO, RR and locked memory. Only DEADLINE asks for a capability.
        "cap_add": ["SYS_NICE"] if traits.policy(instance["policy"]).reservation else [],
        "r_limits": [{"type": kind, "soft": value, "hard": value} for kind, value in limits.items()],
        "log_configuration": {"driver": "none"},  # the monitor reports over its socket
    }
    if device := traits.backend(instance["backend"]).device:
        spec["devices"] = [{"path": device}]
    return spec


def program_keys(program: Program, podman: Podman) -> dict[str, Any]:
    """What Podman is told of a user's program, be it measured or a load."""
    mounts = [
        bind(each["source"], each["destination"], "ro" if each["access"] == "ro" else "rw")
        for each in program.get("volumes", ())
    ]
    network = program.get("network", "none")
    keys = {
        "image": podman.load(program),
        "command": program["command"] or None,
        "mounts": mounts,
        "env": program.get("environment", {}),
        "devices": [{"path": path} for path in program.get("devices", ())],
        "netns": {"nsmode": network},
        "ipcns": {"nsmode": program.get("ipc", "private")},
        "shm_size": (size_mib := program.get("shm_mib")) and size_mib << 20,
        "read_write_tmpfs": True,
        "image_volume_mode": "tmpfs",  # one on disk would outlive the run
    }
    if network != "none":
        keys |= {"use_image_hosts": False, "use_image_resolve_conf": False}
    return keys


def log_to(path: Path) -> dict[str, Any]:
    """The keys that keep the end of a container's output in a file, for `last_lines`."""
    return {"log_configuration": {"driver": "k8s-file", "path": str(path), "size": 1 << 16}}


def last_lines(path: Path) -> list[str]:
    """Each line of that file begins with a time, a stream and a flag."""
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return [line.split(" ", 3)[-1] for line in lines[-2:]]


class Container(Mode):
    """Containers of one user."""

    def __init__(self, job: Job, user: pwd.struct_passwd, options: list[str]) -> None:
        self.uid, self.gid = user.pw_uid, user.pw_gid
        if not archive_path().exists():
            raise ScenarioError(f"the target has no {archive_path()}. Run `rtcbench doctor`.")
        self._containers: dict[str, str] = {}
        self.pods: list[str] = []
        # Podman's books need not outlive a disposable guest, and on its slow card they are much of a start.
        # A unit's own Podman must find the same books, though.
        units = any("units" in i.get("program", ()) for s in job["scenarios"] for i in s["instances"])
        options = [*options, f"--runtime={job['runtime']}"] if "runtime" in job else options
        self.podman = Podman(user, [*options, *["--transient-store"] * (job["disposable"] and not units)])
        try:
            self.podman.remove_ours()
            self.image = self.podman.call("POST", "/images/load", archive_path().read_bytes())["Names"][0]
        except BaseException:
            self.close()
            raise

    def start(self, instance: Instance, folder: Path, cgroup: Path | None) -> None:
        spec = container_spec(instance, self.image, folder.absolute(), cgroup)
        self.create(instance["name"], self.admitted(spec, instance), then="start")

    def admitted(self, spec: dict[str, Any], instance: Instance) -> dict[str, Any]:
        """The container as this mode's user can have it. Raises ScenarioError if they cannot."""
        return spec

    def create(self, name: str, spec: dict[str, Any], then: str | None) -> str:
        """Make a container that `clear` will remove, and `then` start or init it. Returns its API path."""
        try:
            self._containers[name] = self.podman.call("POST", "/containers/create", spec)["Id"]
            if then:
                self.podman.call("POST", f"/containers/{self._containers[name]}/{then}")
        except ScenarioError as error:
            raise ScenarioError(f"{name} could not start. {error}") from error
        return f"/containers/{self._containers[name]}"

    def remove(self, name: str) -> None:
        self.podman.remove(self._containers.pop(name))

    def under_rt_admit(self, spec: dict[str, Any], options: list[str]) -> dict[str, Any]:
        """The same container, with these among the options of an rt-admit that starts its program."""
        if (entry := spec.get("entrypoint") or [""])[0] == str(_CLIENT):
            return spec | {"entrypoint": [entry[0], *options, *entry[1:]]}
        shared = [path for path in (_CLIENT, _SOCKET_FOLDER) if path == _CLIENT or path.exists()]
        return spec | {
            "entrypoint": [str(_CLIENT), *options, "--"],
            "command": spec.get("entrypoint") or self.podman.command_of(spec),
            "mounts": [*spec.get("mounts", ()), *(bind(path, path, "ro") for path in shared)],
        }

    def ending(self, name: str) -> str | None:
        state = self.podman.call("GET", f"/containers/{self._containers[name]}/json")["State"]
        return None if state["Running"] else procfs.describe_status(state["ExitCode"])

    def objection(self, granted: Granted) -> str | None:
        if granted.get("owner_uid", granted["host_uid"]) != self.uid:
            return f"runs as host uid {granted['host_uid']}, not {self.uid}"
        if not (granted["network_namespace"] and granted["read_only_root"]):
            return "shares the host's network or can write to its root"
        return None

    def quiet(self) -> contextlib.AbstractContextManager[None]:
        return self.podman.frozen()

    def let_go(self, pid: int) -> None:
        # When a container exits, conmon starts a whole Podman to clean up. That costs more than starting the
        # container did, and hundreds at once exhaust the memory. `clear` has the service do that work.
        with contextlib.suppress(OSError):
            while (status := procfs.fields(f"/proc/{pid}/status"))["Name"] != "conmon":
                pid = int(status["PPid"])
            os.kill(pid, signal.SIGKILL)

    def clear(self) -> None:
        while self._containers:
            self.podman.remove(self._containers.popitem()[1])
        while self.pods:
            self.podman.remove_pod(self.pods.pop())

    def close(self) -> None:
        self.podman.close()


class Rootful(Container):
    """Containers of root's."""

    def __init__(self, job: Job) -> None:
        if os.getuid() != 0:
            raise ScenarioError(f"mode rootful needs root, but the agent runs as uid {os.getuid()}")
        # systemd would overwrite the CPUs of a partition that it was asked to put a container in.
        partitioned = any(cores.reserved_cpus(scenario) for scenario in job["scenarios"])
        super().__init__(job, pwd.getpwuid(0), ["--cgroup-manager=cgroupfs"] if partitioned else [])


def bench_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam(BENCH_USER)
    except KeyError:
        raise ScenarioError(f"mode rootless needs the user {BENCH_USER}. Run `rtcbench doctor`.") from None


class Rootless(Container):
    """Containers of an ordinary user's: rt, or whoever runs the agent if that is not root."""

    def __init__(self, job: Job, user: pwd.struct_passwd | None = None) -> None:
        self._user = user or bench_user()
        if os.getuid() == 0 and Path("/run/systemd/users").is_dir():
            # Just after boot, logind may not yet have started the user's systemd, which Podman needs.
            subprocess.run(["systemctl", "start", f"user@{self._user.pw_uid}.service"], timeout=180)
        super().__init__(job, self._user, [])

    def admitted(self, spec: dict[str, Any], instance: Instance) -> dict[str, Any]:
        # crun would refuse too, with no word of which limit or whose.
        policy, memlock_kib = f"SCHED_{instance['policy'].upper()}", instance["memlock_bytes"] >> 10
        if (limit := self.podman.limit("Max realtime priority")) < instance["priority"]:
            raise self._refusal(
                instance, f"{policy} {instance['priority']}", f"an rtprio limit of {limit:.0f}"
            )
        if (limit := self.podman.limit("Max locked memory") / 1024) < memlock_kib:
            raise self._refusal(
                instance, f"{memlock_kib} KiB of locked memory", f"a memlock limit of {limit:.0f} KiB"
            )
        return spec

    def objection(self, granted: Granted) -> str | None:
        if granted["host_uid"] == 0 or not granted["user_namespace"]:
            return "runs as the host's root, or outside a user namespace"
        return super().objection(granted)

    def _refusal(self, instance: Instance, wanted: str, found: str) -> ScenarioError:
        user = self._user.pw_name
        return ScenarioError(
            f"{instance['name']} asked for {wanted}, but user {user} has {found}. Run `rtcbench doctor`."
        )


class Tenant(Rootless):
    """Containers of a tenant's, whom the agent adds for the job and removes after it."""

    def __init__(self, job: Job, name: str) -> None:
        from rtcbench.agent.settings.budgets import rt_tenant

        if os.getuid() != 0 or not Path("/run/systemd/users").is_dir():
            raise ScenarioError(f"adding the tenant {name} needs root, and systemd's user sessions")
        user = _PREFIX + name
        options = next(each["tenants"][name] for each in job["scenarios"] if name in each["tenants"])
        rt_tenant("add", user, *options)
        self._removal = contextlib.ExitStack()  # a failed start may call `close` too, and this runs once
        self._removal.callback(rt_tenant, "remove", user)
        try:
            super().__init__(job, pwd.getpwnam(user))
        except BaseException:
            self._removal.close()
            raise
        self.gid = 0  # the barrier has one group, which is left to the bench user

    def start(self, instance: Instance, folder: Path, cgroup: Path | None) -> None:
        for name in ("socket", "busy"):
            (folder / name).chmod(0o666)
        super().start(instance, folder, cgroup)

    def admitted(self, spec: dict[str, Any], instance: Instance) -> dict[str, Any]:
        spec = super().admitted(spec, instance) | {"cap_add": []}
        spec.pop("cgroup_parent", None)
        if not (reservation := instance.get("reservation")):
            return spec
        if spec["log_configuration"]["driver"] == "none":
            spec |= log_to(self._log(instance["name"]))
        return self.under_rt_admit(spec, reservation)

    def ending(self, name: str) -> str | None:
        ending = super().ending(name)
        return ending and ". ".join([ending, *last_lines(self._log(name))])

    def clear(self) -> None:
        super().clear()
        for log in self._log("").parent.glob("rtcbench-*.log"):
            log.unlink()

    def close(self) -> None:
        with self._removal:
            super().close()

    def _log(self, name: str) -> Path:
        return Path(f"/run/user/{self.uid}/rtcbench-{name}.log")
