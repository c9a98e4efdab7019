"""A run with all that a review asks of it, as one ZIP file whose comment is the SHA-256 of the rest."""

import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from rtcbench import durable, userfile
from rtcbench.errors import InputError
from rtcbench.runfolder import shards, verify
from rtcbench.runfolder.model import RunRecord
from rtcbench.runfolder.store import RUN_FILE, read_run

_SEAL_BYTES = 64
_OWN = ("run", "baseline", "overheads", "review", "experiment.yaml", "README.txt")


@dataclass(frozen=True)
class Request:
    """`inputs` are the files that the experiment names, by the paths that it gives them."""

    run: Path
    baseline: Path | None = None
    limits: Path | None = None
    tasks: Path | None = None
    inputs: Sequence[Path] = ()
    overheads: Path | None = None


def write(request: Request, out: Path) -> list[str]:
    """Returns what a reader of the pack must know. A run that failed its gate is evidence too."""
    if out.suffix.lower() != ".zip" or not out.parent.is_dir():
        raise InputError(f"--out {out}: name a .zip file, in a folder that exists")
    if out.exists():
        raise InputError(f"--out {out}: it exists, and a pack never overwrites")
    if request.overheads and not request.tasks:
        raise InputError("--overheads goes with --tasks")
    files = dict(_inputs(request.inputs))
    for name, folder in (
        ("run", request.run),
        ("baseline", request.baseline),
        ("overheads", request.overheads),
    ):
        files |= _recorded(name, folder) if folder else {}
    run = read_run(request.run)
    texts, remarks = _review(request, run)
    with durable.replacing(out) as draft:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as pack:
            for name, text in texts.items():
                pack.writestr(name, text)
            for name, path in files.items():
                pack.write(path, name)
            pack.comment = bytes(_SEAL_BYTES)
        seal = _seal(draft)
        with draft.open("r+b") as file:
            file.seek(-_SEAL_BYTES, os.SEEK_END)
            file.write(seal)
    return [*remarks, f"The seal is {seal.decode()}."]


def check(path: Path) -> verify.Verification:
    """Whether every byte is as it was packed, and the run inside is whole."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _SEAL_BYTES, 0))
        if file.read() != _seal(path):
            return verify.Verification([path], ["it is no evidence pack, or was changed after packing"], [])
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(path) as pack:
        members = [each for each in pack.infolist() if each.filename.startswith("run/")]
        if sum(each.file_size for each in members) > shutil.disk_usage(scratch).free:
            raise InputError(f"{path}: there is no room to unpack it in {tempfile.gettempdir()}")
        pack.extractall(scratch, members)
        found = verify.check([(folder := Path(scratch, "run"), read_run(folder))])
    return verify.Verification([path], found.differences, found.unchecked)


def _seal(path: Path) -> bytes:
    hasher, left = hashlib.sha256(), path.stat().st_size - _SEAL_BYTES
    with path.open("rb") as file:
        while left > 0 and (block := file.read(min(left, 1 << 20))):
            hasher.update(block)
            left -= len(block)
    return hasher.hexdigest().encode()


def _recorded(name: str, folder: Path) -> dict[str, Path]:
    run = read_run(folder)
    if differences := verify.differences(folder, run):
        raise InputError(f"{folder} is not a whole run as recorded, so it is no evidence: {differences[0]}")
    names = [RUN_FILE, *(each for scenario in run.scenarios for each in shards.files(scenario))]
    names += ["console.log"] * (folder / "console.log").exists()
    return {f"{name}/{each}": folder / each for each in names}


def _inputs(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    for path in paths:
        if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0] in _OWN:
            raise InputError(
                f"--with {path}: give a path below the experiment's folder, from that folder. "
                f"The pack keeps these names for itself: {', '.join(_OWN)}"
            )
        if not path.exists():
            raise InputError(f"--with {path}: no such file or folder")
        yield from ((str(each), each) for each in (path, *sorted(path.rglob("*"))))


def _as_written(run: RunRecord) -> Any:
    """The experiment. JSON has made text of its threads' IDs, which would be read as their names."""
    picked = (each.program.thread for one in run.scenarios for each in one.running if each.program)
    ids = {str(thread): thread for thread in picked if isinstance(thread, int)}

    def restored(node: Any, within: str = "") -> Any:
        if isinstance(node, dict):
            keys = ids if within.endswith("threads") else {}
            return {keys.get(key, key): restored(value, key) for key, value in node.items()}
        return [restored(each, within) for each in node] if isinstance(node, list) else node

    return restored(run.experiment)


def _review(request: Request, run: RunRecord) -> tuple[dict[str, str | bytes], list[str]]:
    # Slow to import, and `verify` needs none of them.
    from rtcbench.analysis.load import load
    from rtcbench.gate import checks
    from rtcbench.gate.judge import gate
    from rtcbench.plan import overheads, planner, render, taskset
    from rtcbench.report import page
    from rtcbench.report.view import View

    source = load(request.run)
    texts: dict[str, str | bytes] = {
        "review/report.html": page.render(View([source])),
        "experiment.yaml": yaml.safe_dump(_as_written(run), sort_keys=False, allow_unicode=True),
        "review/versions.json": json.dumps(
            {"rtcbench": run.rtcbench, **run.environment.model_dump()}, indent=1
        ),
    }
    remarks = [f"{run.name}, begun {run.started}: {run.label}."]
    if request.baseline or request.limits:
        verdict = gate(source, request.baseline or (), request.limits)
        texts["review/verdict.txt"] = checks.text(
            verdict, "run" + " against baseline" * bool(request.baseline), True
        )
        remarks.append(f"The gate {'passed' if verdict.passed else 'did NOT pass'}: see review/verdict.txt.")
    else:
        remarks.append("It has no verdict, since neither limits nor a baseline were given.")
    if request.tasks:
        costs = overheads.measured(request.overheads or request.run)
        plan = planner.plan(userfile.load(taskset.TaskSet, request.tasks), costs.costs)
        texts["review/plan.txt"] = render.text(plan, costs, None)
        remarks.append(f"The task set is {'' if plan.admitted else 'NOT '}admitted: see review/plan.txt.")
    for name, path in (("limits", request.limits), ("tasks", request.tasks)):
        if path:
            texts[f"review/{name}.yaml"] = path.read_bytes()
    if not request.inputs and any(each.program for one in run.scenarios for each in one.running):
        remarks.append("The programs that it measured are not in the pack. --with adds them.")
    texts["README.txt"] = "\n".join(
        [
            *remarks,
            "",
            "`rtcbench verify` checks this file. To repeat the run, unpack it and give these commands,",
            f"with the run's --target and --image, and rtcbench {run.rtcbench}:",
            "",
            f"    rtcbench run experiment.yaml --clock {run.environment.clock} --out again",
            "    rtcbench compare run again",
            "",
        ]
    )
    return texts, remarks
