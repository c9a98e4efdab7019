"""A program in mode bare."""

import os
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path

from rtcbench.agent import processes, traits
from rtcbench.agent.job import CHANNEL_INSIDE, LOGS_INSIDE, PROGRAMS, ScenarioError
from rtcbench.agent.modes.container import Container, confined_spec
from rtcbench.agent.podman import require_architecture
from rtcbench.agent.program import header
from rtcbench.agent.program.running import LOG_BYTES, OnTarget

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CLONE_NEWNS, _MS_BIND_RECURSIVELY, _MS_PRIVATE_RECURSIVELY = 0x20000, 0x5000, 0x44000
_MS_REMOUNT_READ_ONLY = 0x1021


class Plain(OnTarget):
    """With no container. It is shown the files that it would see in one, which adds nothing to a wake-up."""

    _output, _ended = b"", False
    _family: processes.Family

    def _start(self, cgroup: Path | None) -> None:
        require_architecture(self.program)
        environment = {"PATH": _PATH}
        if executable := self.program.get("executable"):
            root, folder = Path(PROGRAMS, "roots", self.label), "/"
            root.mkdir(parents=True)
            (root / executable).write_bytes(Path(str(self.program["archive"])).read_bytes())
            (root / executable).chmod(0o755)
            command = [f"/{executable}", *self.program["command"]]
        else:
            root, command, environment, folder = self._unpacked()
        enter, logs, channel = processes.entering(cgroup), self._logs, str(self.channel)
        if os.getuid() == 0:
            enter, logs = self._inside(root, folder, enter), logs and Path(LOGS_INSIDE)
            channel = CHANNEL_INSIDE
        elif self.program.get("volumes"):
            raise ScenarioError(f"{self.name} has volumes, and in mode bare only root can mount those")
        else:
            command[0] = f"{root}{command[0]}"
        environment |= self.program.get("environment", {}) | (header.environment(logs) if logs else {})
        environment |= {"RT_HANDOVER": channel} if self.program.get("handover") else {}
        self._launch(command, environment, enter)
        self.prepare(self.pid)

    def threads(self) -> list[processes.Thread]:
        """They are counted as a container's would be, if none has ended."""
        return [each._replace(number=number) for number, each in enumerate(super().threads(), start=1)]

    def stop(self, ended: int, politely: bool = False) -> None:
        super().stop(ended, politely)
        self._end()

    def status(self) -> int:
        return self._process.wait()

    def output(self) -> bytes:
        self._end()
        self._output = self._output or (self._tail.stdout.read() if self._tail.stdout else b"")
        return self._output

    def _end(self) -> None:
        if not self._ended:  # later on, its pid could be another's
            self._ended = True
            self._family.halt(signal.SIGKILL)
            self._process.wait()

    def _launch(self, command: list[str], environment: dict[str, str], enter: Callable[[], None]) -> None:
        # It keeps only the end of the output, however long the program runs.
        pipe = subprocess.PIPE
        self._tail = self._stack.enter_context(
            subprocess.Popen(["tail", "-c", str(LOG_BYTES)], stdin=pipe, stdout=pipe)
        )
        assert self._tail.stdin
        try:
            with self._tail.stdin as out:
                self._process = subprocess.Popen(
                    command,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=out,
                    start_new_session=True,
                    preexec_fn=enter,
                )
        except OSError as error:
            raise ScenarioError(f"{self.name} could not start: {error}") from None
        except subprocess.SubprocessError:  # it does not say what went wrong in the child
            raise ScenarioError(
                f"{self.name} could not be given its files. That needs CAP_SYS_ADMIN, which root lacks in a "
                "container, and a place for each volume"
            ) from None
        self.pid = self._process.pid
        self._family = processes.Family(self.pid)
        self._stack.callback(self._end)

    def _unpacked(self) -> tuple[Path, list[str], dict[str, str], str]:
        """An image's files, command, environment and folder. Podman unpacks it, and runs nothing."""
        mode = self._mode_of(traits.UNPACKS)
        assert isinstance(mode, Container)
        spec = confined_spec(self.label, mode.podman.load(self.program), None)
        spec |= {"command": self.program["command"] or None, "read_only_filesystem": False}
        path = mode.create(self.label, spec, then=None)
        about = mode.podman.call("GET", f"{path}/json")
        environment = dict(each.partition("=")[::2] for each in about["Config"]["Env"])
        root = Path(mode.podman.call("POST", f"{path}/mount").strip().strip('"'))
        return root, mode.podman.command_of(spec), environment, about["Config"]["WorkingDir"] or "/"

    def _inside(self, root: Path, folder: str, enter: Callable[[], None]) -> Callable[[], None]:
        """For Popen's `preexec_fn`. Plain processes have /dev/shm and /tmp in common, and so do these."""
        import ctypes

        libc = ctypes.CDLL(None, use_errno=True)
        shared = ["/tmp", *["/dev/shm"] * (self.program.get("ipc") != "host")]
        mounts = [(Path(each), each, "rw") for each in ("/proc", "/sys", "/dev")]
        mounts += [(Path(PROGRAMS, "plain", Path(each).name), each, "rw") for each in shared]
        mounts += [(self._logs, LOGS_INSIDE, "rw")] if self._logs else []
        mounts += [(self.channel, CHANNEL_INSIDE, "rw")] if self.program.get("handover") else []
        mounts += [
            (Path(v["source"]), v["destination"], v["access"]) for v in self.program.get("volumes", ())
        ]
        for name in shared:
            Path(PROGRAMS, "plain", Path(name).name).mkdir(parents=True, exist_ok=True)

        def must(result: int) -> None:
            if result:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

        def change_root() -> None:
            enter()
            must(libc.unshare(_CLONE_NEWNS))
            must(libc.mount(None, b"/", None, _MS_PRIVATE_RECURSIVELY, None))
            for source, destination, access in mounts:
                place = _mount_point(root, destination, source.is_dir())
                must(libc.mount(bytes(source), bytes(place), None, _MS_BIND_RECURSIVELY, None))
                if access == "ro":
                    must(libc.mount(None, bytes(place), None, _MS_REMOUNT_READ_ONLY, None))
            os.chroot(root)
            os.chdir(folder)

        return change_root


def _mount_point(root: Path, destination: str, is_folder: bool) -> Path:
    """Made if need be. An image's absolute links, such as /var/run, must not lead out of its root."""
    place = root
    for part in Path(destination).parts[1:]:
        place /= part
        while place.is_symlink():
            link = place.readlink()
            place = root / os.path.normpath("/" / place.parent.relative_to(root) / link).lstrip("/")
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.mkdir() if is_folder else place.touch()
    return place
