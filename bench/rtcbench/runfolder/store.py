"""Read and write run.json."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rtcbench import durable, userfile
from rtcbench.errors import InputError
from rtcbench.runfolder.model import FORMAT, RunRecord, ScenarioRecord
from rtcbench.runfolder.record import STORED, Record

RUN_FILE = "run.json"


def read_run(folder: Path) -> RunRecord:
    """The record of the run in `folder`."""
    path = folder / RUN_FILE
    try:
        data = json.loads(path.read_bytes(), object_hook=partial(_scenario, {}))
    except OSError as error:
        raise InputError(f"{folder} is not a run folder: {path.name}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from error
    found = data.get("format") if isinstance(data, dict) else None
    if found != FORMAT:
        raise InputError(
            f"{path} has format {found!r}, and this rtcbench reads format {FORMAT}. "
            "If a newer release wrote it, upgrade rtcbench."
        )
    return userfile.validate(RunRecord, data, str(path))


def write_run(folder: Path, run: RunRecord) -> None:
    """Replace run.json in one step, so that a crash or a full disk leaves the previous one whole."""
    durable.replace(folder / RUN_FILE, f"{run.model_dump_json(indent=1)}\n".encode())


def _scenario(latest: dict[tuple[str, str | None], ScenarioRecord], data: dict[str, Any]) -> object:
    """A scenario becomes its record once it is parsed, so that a sweep's 40,000 are never held twice."""
    if not {"verdict", "instances"} <= data.keys():
        return data
    try:
        record = ScenarioRecord.model_validate(data, context=STORED)
    except ValidationError:
        return data  # the whole run's validation names the fault and its place
    cell = record.name, record.cell
    latest[cell] = _shared(record, latest.get(cell))
    return latest[cell]


def _shared(new: Any, old: Any) -> Any:
    """`new`, holding the very parts of `old` that equal its own: a cell's repetitions differ in few."""
    if type(new) is not type(old):
        return new
    if isinstance(new, Record):
        if new.model_fields_set != old.model_fields_set or new.model_extra or old.model_extra:
            return new
        for bookkeeping in ("__pydantic_fields_set__", "__pydantic_extra__"):
            object.__setattr__(new, bookkeeping, getattr(old, bookkeeping))
        return old if _same_parts(vars(new), vars(old)) else new
    return old if (_same_parts(new, old) if isinstance(new, dict | list) else new == old) else new


def _same_parts(new: Any, old: Any) -> bool:
    """Shares each part of a list or a mapping, and says whether that left none of its own."""
    keys, others = ([*each] if isinstance(each, dict) else range(len(each)) for each in (new, old))
    same = keys == others
    for key in (key for key in keys if same or key in others):
        new[key] = _shared(new[key], old[key])
    return same and all(new[key] is old[key] for key in keys)
