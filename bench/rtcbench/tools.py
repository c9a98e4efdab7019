"""Find, run and end the host's programs."""

import contextlib
import os
import shutil
import signal
import subprocess
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from rtcbench.errors import InputError

# The Debian and Ubuntu package of each program. scripts/setup.sh installs the same ones.
PACKAGES = {
    "aarch64-linux-gnu-gcc": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "bmaptool": "bmap-tools",
    "cc": "gcc libc6-dev",
    "cpio": "cpio",
    "debugfs": "e2fsprogs",
    "depmod": "kmod",
    "dtc": "device-tree-compiler",
    "e2fsck": "e2fsprogs",
    "e2label": "e2fsprogs",
    "fakeroot": "fakeroot",
    "losetup": "mount",
    "lsblk": "util-linux",
    "mcopy": "mtools",
    "mformat": "mtools",
    "mke2fs": "e2fsprogs",
    "mkenvimage": "u-boot-tools",
    "mkimage": "u-boot-tools",
    "mksquashfs": "squashfs-tools",
    "mmdebstrap": "mmdebstrap debian-archive-keyring",
    "modprobe": "kmod",
    "qemu-system-aarch64": "qemu-system-arm",
    "setpriv": "util-linux",
    "sfdisk": "fdisk",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "tune2fs": "e2fsprogs",
    "xz": "xz-utils",
}


def _search_path() -> str:
    # Meson and Ninja come with rtcbench, whose environment may not be active. Users' PATH often lacks sbin.
    return os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path(), "/usr/sbin", "/sbin"])


def require(*programs: str) -> None:
    """Name everything that is missing at once, with the command that installs it."""
    missing = [program for program in programs if not shutil.which(program, path=_search_path())]
    if missing:
        packages = " ".join(sorted({PACKAGES.get(program, program) for program in missing}))
        raise InputError(
            f"this needs {', '.join(missing)}, which this machine lacks. "
            f"On Debian or Ubuntu: sudo apt-get install {packages}"
        )


def environment(extra: Mapping[str, str] = {}) -> dict[str, str]:
    """The environment in which the host's programs are found, and answer in English."""
    return {**os.environ, "PATH": _search_path(), "LC_ALL": "C.UTF-8", **extra}


def tied_to_us(*command: str | Path) -> list[str]:
    """A command line whose process dies with this one, even by kill -9."""
    return ["setpriv", "--pdeathsig", "KILL", *map(str, command)]


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    stdin: str = "",
    accept: tuple[int, ...] = (0,),
) -> str:
    """Run a program to its end and return its output. A failure shows the last lines it printed."""
    return finished(*command, cwd=cwd, env=env, stdin=stdin, accept=accept).stdout


def finished(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] = {},
    stdin: str = "",
    accept: tuple[int, ...] = (0,),
) -> subprocess.CompletedProcess[str]:
    """The same, for a program whose complaints matter whatever its exit status."""
    require(str(command[0]))
    result = subprocess.run(
        command, cwd=cwd, env=environment(env), input=stdin, capture_output=True, text=True, errors="replace"
    )
    if result.returncode not in accept:
        tail = "\n".join(f"  {line}" for line in (result.stdout + result.stderr).splitlines()[-15:])
        program = " ".join(map(str, command[:2]))
        raise InputError(f"`{program} ...` failed with status {result.returncode}:\n{tail}")
    return result


@contextlib.contextmanager
def spawn(
    command: Sequence[str], cwd: Path | None = None, env: Mapping[str, str] = {}, grace_s: float = 5
) -> Iterator[subprocess.Popen[bytes]]:
    """A process in its own group, which is asked to end on leaving and killed after `grace_s`."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            try:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(grace_s)
            finally:
                kill_group(process.pid)


def kill_group(leader: int) -> None:
    """End a program, with any proxy or emulator that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def describe_end(status: int) -> str:
    """A process's return code in words."""
    return f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
