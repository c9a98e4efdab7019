"""Read back what the target is and how it is set up."""

import contextlib
import os
import shutil
import subprocess
import zlib
from collections.abc import Iterator
from pathlib import Path

from rtcbench.agent.job import Findings

_CPU = "sys/devices/system/cpu"
_TUNING = {
    "sched_rt_runtime_us": "proc/sys/kernel/sched_rt_runtime_us",
    "sched_rt_period_us": "proc/sys/kernel/sched_rt_period_us",
    "timer_migration": "proc/sys/kernel/timer_migration",
    "clocksource": "sys/devices/system/clocksource/clocksource0/current_clocksource",
    "isolated_cpus": f"{_CPU}/isolated",
    "governor": f"{_CPU}/cpu[0-9]*/cpufreq/scaling_governor",
    "max_frequency_khz": f"{_CPU}/cpu[0-9]*/cpufreq/scaling_max_freq",
    "cpuidle_driver": f"{_CPU}/cpuidle/current_driver",
    "evl_abi": "sys/class/evl/control/abi",
    "evl_gravity": "sys/devices/virtual/clock/monotonic/gravity",
}
_BOARD = ("sys/firmware/devicetree/base/model", "sys/class/dmi/id/product_name")

# A target that has no rt-monitor installed sends its files along with the job.
_SENT, _INSTALLED = Path(), Path("/usr")


def read(pattern: str, root: Path = Path("/")) -> str | None:
    """The distinct values of the files that match, or None if the target has none."""
    values = []
    for path in sorted(root.glob(pattern)) if "*" in pattern else [root / pattern]:
        with contextlib.suppress(OSError):
            values.append(path.read_text(errors="replace").strip("\0\n "))
    return ", ".join(dict.fromkeys(values)) if values else None


def describe(containers: bool) -> Findings:
    system = os.uname()
    tuning: dict[str, str | None] = {
        name: "unavailable" if (value := read(path)) is None else value for name, path in _TUNING.items()
    }
    return {
        "board": next(filter(None, map(read, _BOARD)), system.machine),
        "kernel": f"{system.release} {system.version}",
        "cmdline": read("proc/cmdline"),
        "crun": _crun_version() if containers else None,
        "tuning": tuning | {"temperature_sensors": ", ".join(temperatures_c()) or "unavailable"},
    }


def kernel_config() -> bytes | None:
    """The running kernel's configuration, packed with gzip, if the target has it."""
    with contextlib.suppress(OSError):
        return Path("/proc/config.gz").read_bytes()
    with contextlib.suppress(OSError):
        return zlib.compress(Path(f"/boot/config-{os.uname().release}").read_bytes(), 1, wbits=31)
    return None


def temperatures_c(root: Path = Path("/")) -> dict[str, float]:
    """Every temperature sensor's reading. The ZynqMP's are IIO channels of its system monitor."""
    readings = {}
    for path in sorted(root.glob("sys/class/hwmon/*/temp*_input")):
        with contextlib.suppress(OSError, ValueError):
            name = f"{path.parent.name} {read('name', path.parent)} {path.name.removesuffix('_input')}"
            readings[name] = int(path.read_text()) / 1000
    for path in sorted(root.glob("sys/bus/iio/devices/*/in_temp*_raw")):
        stem = path.name.removesuffix("_raw")
        with contextlib.suppress(OSError, ValueError):
            offset, scale = (
                float(path.with_name(f"{stem}_{part}").read_text()) for part in ("offset", "scale")
            )
            readings[f"{read('name', path.parent)} {stem}"] = round(
                (int(path.read_text()) + offset) * scale / 1000, 2
            )
    return readings


@contextlib.contextmanager
def kernel_warnings(into: list[str]) -> Iterator[None]:
    """Collect what the kernel logs meanwhile at the level of a warning or worse, such as throttling."""
    try:
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError as error:
        into.append(f"the kernel's log could not be checked for throttling: {error.strerror}")
        yield
        return
    os.lseek(log, 0, os.SEEK_END)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            while len(into) < 20:
                head, _, text = os.read(log, 8192).decode(errors="replace").partition(";")
                # One stack trace, as at each kill for memory, would crowd out every later warning.
                in_trace = text.startswith((" ", "CPU: ", "Hardware name: ", "Call trace:"))
                if int(head.split(",")[0]) % 8 <= 4 and not in_trace:
                    into.append(f"kernel: {text.splitlines()[0]}")
        os.close(log)


def _crun_version() -> str | None:
    if not shutil.which("crun"):
        return None
    banner = subprocess.run(["crun", "--version"], capture_output=True, text=True).stdout
    return banner.partition("\n")[0].removeprefix("crun version ")


def monitor_path() -> Path:
    return program_path("rt-monitor")


def program_path(name: str) -> Path:
    return sent.absolute() if (sent := _SENT / name).exists() else _INSTALLED / "bin" / name


def archive_path() -> Path:
    sent = _SENT / "rt-monitor-oci.tar"
    return sent if sent.exists() else _INSTALLED / "share/rtcontainers" / sent.name


def architecture(machine: str) -> str:
    """What images call the machine that uname calls `machine`."""
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
