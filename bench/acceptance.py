"""Accept the Yocto image: build it, boot it, test EVL and measure containers. See docs/yocto.md."""

import argparse
import json
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rtcbench import tools
from rtcbench.errors import InputError, RtcbenchError, RunError
from rtcbench.targets.base import Delivery
from rtcbench.targets.choose import choose_target
from rtcbench.targets.console import Console

TOP = Path(__file__).resolve().parents[1]
DEPLOY = TOP / "build/tmp/deploy/images/zynqmp-zcu102-sdt-full"

# The quick ones come first. The layer's checker also judges AMD's layers, and must not withhold an image.
BUILD_STEPS = ("parse", "dry-run", "fetch", "build", "flight", "carrier", "layer")
# The sources that are likeliest to have gone: on a rebased branch, and in the registry of Rust's crates.
FETCH_FIRST = ("linux-evl", "netavark")
# The wrapper starts from poky alone. The bare check would add kas's layers a second time.
CHECK_LAYER = (
    'yocto-check-layer-wrapper "$BUILDDIR/../../meta-rtcontainers" --no-auto-dependency --dependency '
    '"$BUILDDIR/../layers/meta-openembedded" "$BUILDDIR/../layers/meta-virtualization"'
)
# Its machine comes from an XSA, so its application and its device tree are built for the ZCU102's.
CARRIER = "examples/meta-carrier/layer.yml"
NO_TARGET = (
    "AMD's QEMU needs a proprietary ROM. Accept its licence with "
    "--kas kas/zcu102.yml:kas/qemu.yml, or name a board with --target"
)
# These share one boot. `evl test` passes a test that the kernel cannot run, so here it only finds hectic.
ON_TARGET = {
    "boot": "uname -a && podman --version",
    "evl-check": "evl check",
    "hectic": 'program=$(evl test -L hectic) && "$program" -T 20',
    "latmus": "latmus -m -c 1 -T 60",
}
EVL_STEPS = ("evl-check", "hectic", "latmus")
STEPS = (*BUILD_STEPS, *ON_TARGET, "containers")


def choose_steps(options: argparse.Namespace) -> list[str]:
    """In order. A board runs what is on its card, so by default nothing is built for it."""
    if unknown := [step for step in options.steps if step not in STEPS]:
        raise InputError(f"no step {unknown[0]!r}; there are {', '.join(STEPS)}")
    left_out = [
        *(EVL_STEPS if options.preempt_rt else ()),
        *(BUILD_STEPS if options.target != "qemu" else ()),
    ]
    steps = [step for step in STEPS if step in options.steps or not (options.steps or step in left_out)]
    emulates = options.target == "qemu" and set(steps) - set(BUILD_STEPS)
    if emulates and "build" in steps and "kas/qemu.yml" not in options.kas:
        if options.steps:
            raise InputError(NO_TARGET)
        options.remark = f"The image is not booted: {NO_TARGET}."
        return list(BUILD_STEPS)
    return steps


def fault(step: str, status: int, output: str) -> str | None:
    """Why a step on the target failed, if it did. EVL's tools do not always say so in their status."""
    if status:
        return f"it ended with status {status}"
    if step == "evl-check" and output.strip():
        return "it objects to the kernel's configuration"
    if step == "latmus":
        # The columns are minimum, mean, maximum, overruns, in-band switches and time.
        summary = re.search(r"(?m)^RTS(?:\|[^|]*){4}\|\s*(\d+)\s*\|", output)
        if not summary:
            return "it printed no summary"
        if int(summary[1]):
            return f"its thread switched in-band {summary[1]} times"
    return None


def host_commands(step: str, options: argparse.Namespace, logs: Path) -> list[list[str]]:
    kas = tools.environment().get("KAS", str(TOP / "kas/container"))

    def bitbake(*arguments: str) -> list[str]:
        return [kas, "shell", options.kas, "-c", shlex.join(["bitbake", *arguments])]

    # BitBake fails for a recipe that it is given by name and has skipped, and says why.
    recipes = sorted(path.stem.split("_")[0] for path in TOP.glob("meta-rtcontainers/recipes-*/*/*.bb"))
    recipes = [name for name in recipes if name != "libevl" or not options.preempt_rt]
    # A folder of its own leaves the image's configuration alone.
    apart = ["env", f"KAS_BUILD_DIR={TOP / 'build/check-layer'}"]
    measure = [sys.executable, "-m", "rtcbench", "run", "containers", "--target", options.target]
    measure += ["--image", options.image, "--out", str(logs / "containers")]
    measure += ["--set", f"task.backend={'posix' if options.preempt_rt else 'evl'}"]
    return {
        "parse": [bitbake("--parse-only")],
        "dry-run": [bitbake("--dry-run", "rtcontainers-image")],
        "fetch": [bitbake("-c", "fetch", *FETCH_FIRST), bitbake("--runall=fetch", *recipes)],
        "layer": [
            bitbake("--dry-run", *recipes),
            [*apart, kas, "shell", "kas/upstream.yml", "-c", CHECK_LAYER],
        ],
        "build": [[kas, "build", options.kas]],
        "flight": [[kas, "build", f"{options.kas}:kas/flight.yml"]],
        "carrier": [
            ["make", "-C", "examples/pointing", f"RTCBENCH={sys.executable} -m rtcbench"],
            [kas, "shell", f"{options.kas}:{CARRIER}", "-c", "bitbake pointing linux-evl"],
        ],
        "containers": [measure],
    }[step]


def run_logged(command: list[str], folder: Path | None, log: Path) -> int:
    """Show the command's output as it comes, and add it to the log."""
    tools.require(command[0])
    with (
        log.open("ab", buffering=0) as file,
        subprocess.Popen(
            command, cwd=folder, env=tools.environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process,
    ):
        file.write(f"$ {shlex.join(command)}\n".encode())
        try:
            for line in process.stdout or ():
                file.write(line)
                sys.stderr.write(line.decode(errors="replace"))
        except KeyboardInterrupt:
            process.terminate()
            raise
    return process.returncode


def run_on_host(step: str, options: argparse.Namespace, logs: Path) -> str | None:
    if step in BUILD_STEPS:
        (TOP / "build").mkdir(exist_ok=True)  # kas would not make the parent of a build folder
    log = logs / f"{step}.log"
    for command in host_commands(step, options, logs):
        if status := run_logged(command, TOP if step in BUILD_STEPS else None, log):
            output = log.read_text(errors="replace")
            for number, name in enumerate(re.findall(r"Logfile of failure stored in: (\S+)", output)):
                if Path(name).is_file():
                    shutil.copyfile(name, logs / f"task-{number}-{Path(name).name}.log")
            first_error = re.search(r"(?m)^ERROR: (.{1,200})", output)
            return f"it ended with status {status}{f': {first_error[1]}' if first_error else ''}; see {log}"
    return None


def run_on_target(
    steps: list[str], options: argparse.Namespace, logs: Path
) -> Iterator[tuple[str, str | None]]:
    delivery = Delivery(logs, output_bytes=1 << 20)
    delivery.inbox.mkdir()
    script = ""
    for step in steps:
        stage = json.dumps({"stage": f"running {step}", "limit_s": 600})
        script += f"echo '@rtcbench {stage}'\n"
        script += f"({ON_TARGET[step]}) >out/{step}.log 2>&1\necho $? >out/{step}.status\n"
    (delivery.inbox / "start").write_text(script)

    target = choose_target(options.target, options.image)
    target.prepare(lambda message: print(message, file=sys.stderr))
    cut_short = "the target returned no result"
    try:
        target.execute(delivery, Console(logs / "console.log"))
    except RunError as error:
        cut_short = str(error)
    target.collect(delivery)
    for step in steps:
        status, log = delivery.outbox / f"{step}.status", delivery.outbox / f"{step}.log"
        if not status.exists():
            yield step, cut_short
        elif reason := fault(step, int(status.read_text()), log.read_text(errors="replace")):
            yield step, f"{reason}; see {log}"
        else:
            yield step, None


def run(steps: list[str], options: argparse.Namespace, logs: Path) -> Iterator[tuple[str, str | None]]:
    """Each step with its fault, or None. A step starts only when the caller asks for its result."""
    yield from ((step, run_on_host(step, options, logs)) for step in steps if step in BUILD_STEPS)
    if on_target := [step for step in steps if step in ON_TARGET]:
        yield from run_on_target(on_target, options, logs)
    if "containers" in steps:
        yield "containers", run_on_host("containers", options, logs)


def pack(logs: Path, verdicts: str) -> Path:
    """One file that says what happened. The folder may also hold a copy of the card, which stays out."""
    _, revision = subprocess.getstatusoutput(f"git -C {shlex.quote(str(TOP))} describe --always --dirty")
    free_gb = shutil.disk_usage(TOP).free // 10**9
    facts = [shlex.join(sys.argv), f"revision: {revision}", f"host: {platform.platform()}, {free_gb} GB free"]
    (logs / "summary.txt").write_text("\n".join([*facts, "", verdicts, ""]))
    wanted = ("summary.txt", "*.log", "out/*.log", "containers")
    with tarfile.open(archive := logs.with_suffix(".tar.gz"), "w:gz") as file:
        for path in (path for pattern in wanted for path in sorted(logs.glob(pattern))):
            file.add(path, path.relative_to(logs.parent))
    return archive


def accept(options: argparse.Namespace) -> int:
    steps = choose_steps(options)
    options.results.mkdir(parents=True, exist_ok=True)
    logs = Path(tempfile.mkdtemp(prefix="acceptance-", dir=options.results.absolute()))
    verdicts = dict.fromkeys(steps, "not run")
    try:
        for step, reason in run(steps, options, logs):
            verdicts[step] = f"FAILED: {reason}" if reason else "passed"
            if reason:
                break
    except (RtcbenchError, OSError, KeyboardInterrupt) as error:
        current = next(step for step in steps if verdicts[step] == "not run")
        verdicts[current] = f"FAILED: {str(error) or 'it was interrupted'}"
    table = "\n".join(f"{step:<11} {verdict}" for step, verdict in verdicts.items())
    print(table)
    if options.remark:
        print(options.remark, file=sys.stderr)
    print(f"logs: {logs}\nto report this run, send {pack(logs, table)}", file=sys.stderr)
    return int(set(verdicts.values()) != {"passed"})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"only these: {', '.join(STEPS)}")
    parser.add_argument("--kas", default="kas/zcu102.yml", help="the kas files, joined by colons")
    parser.add_argument("--target", default="qemu", help="as for rtcbench run")
    parser.add_argument("--image", help="as for rtcbench run; under QEMU, the build's deploy folder")
    parser.add_argument(
        "--results", type=Path, default=TOP / "results", help="where to make the logs' folder"
    )
    parser.set_defaults(remark="")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    options.preempt_rt = "preempt-rt.yml" in options.kas
    options.image = options.image or (str(DEPLOY) if options.target == "qemu" else "quick")
    try:
        return accept(options)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
