"""Synthetic run folders for tests and benchmarks. Their samples are invented, never measured.

write_run(folder, [scenario("bare"), scenario("rootless", instance("rootless", wakeup=[5000, 5100]))])
"""

import hashlib
import json
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from rtcbench.experiment import sizing
from rtcbench.experiment.expand import expand
from rtcbench.experiment.load import load_experiment
from rtcbench.runfolder import store
from rtcbench.runfolder.model import (
    CSV_COLUMNS,
    Environment,
    Granted,
    InstanceRecord,
    RunRecord,
    ScenarioRecord,
    TaskRecord,
)
from rtcbench.runner.results import scenario_path
from rtcbench.targets.base import Facts

CHUNK_ROWS = 1_000_000


@dataclass
class Instance:
    mode: str
    name: str | None
    chunks: object
    task: dict
    granted: dict


def latencies(count, median_ns=5000, sigma=0.1, seed=0):
    """Lognormal samples in whole nanoseconds."""
    return np.rint(np.random.default_rng(seed).lognormal(np.log(median_ns), sigma, count)).astype(np.int64)


def instance(
    mode="bare", *, name=None, wakeup=None, exec_ns=None, missed=0, count=2000, seed=0, granted=None, **task
):
    """One monitor. `wakeup`, `exec_ns` and `missed` are arrays, or one value for every row.

    Other keywords are TaskRecord's, and `granted` overrides fields of Granted.
    """
    count = next((len(column) for column in (wakeup, exec_ns, missed) if np.ndim(column)), count)
    wakeup = latencies(count, seed=seed) if wakeup is None else wakeup
    exec_ns = latencies(count, 100_000, 0.01, seed + 10**6) if exec_ns is None else exec_ns
    columns = [np.broadcast_to(np.asarray(column, np.int64), count) for column in (wakeup, exec_ns, missed)]
    return Instance(mode, name, [columns], task, granted or {})


def long_instance(rows, mode="bare", *, median_ns=7000, sigma=0.25, seed=0, **task):
    """A monitor whose rows are made as they are written, so any number fits in memory. Use it once.

    One wake-up in 10,000 is a spike. `median_ns=10**7, sigma=2` makes most values distinct.
    """

    def chunks():
        random = np.random.default_rng(seed)
        for start in range(0, rows, CHUNK_ROWS):
            count = min(CHUNK_ROWS, rows - start)
            wakeup = latencies(count, median_ns, sigma, random)
            wakeup[random.integers(count, size=count // 10_000)] += latencies(
                count // 10_000, 50_000, 1, random
            )
            yield wakeup, latencies(count, 15 * median_ns, sigma / 10, random), np.zeros(count, np.int64)

    return Instance(mode, None, chunks(), task, {})


def scenario(name, *instances, **fields):
    """A scenario, by default of one instance in the mode `name`. Keywords are ScenarioRecord's.

    A `reason` makes it invalid. Repeat a name with `repetition=` or `cell=` for repetitions and sweeps.
    """
    default = instance(name if name in ("rootful", "rootless") else "bare")
    verdict = "invalid" if fields.get("reason") else "valid"
    return {"name": name, "verdict": verdict, "instances": instances or (default,), **fields}


def write_run(folder, scenarios=None, *, name="synthetic", experiment=None, failure=None, **environment):
    """Write the folder and return it. Other keywords are Environment's, by default the virtual clock."""
    if scenarios is None:
        scenarios = [scenario(mode) for mode in ("bare", "rootful", "rootless")]
    folder.mkdir(parents=True, exist_ok=True)
    nested = any(each.get("cell") or each.get("repetition", 1) > 1 for each in scenarios)
    defaults = {"target": "qemu", "clock": "virtual", "emulated": True, "kernel": "6.12.0-synthetic"}
    run = RunRecord(
        rtcbench="0.1.0",
        name=name,
        started="2026-01-01T00:00:00Z",
        experiment={"name": name} if experiment is None else experiment,
        environment=Environment(**defaults | environment),
        scenarios=[_write_scenario(folder, each, nested) for each in scenarios],
        failure=failure,
    )
    store.write_run(folder, run)
    return folder


def write_csv(path, chunks, period_ns=1_000_000):
    """Write (wakeup, exec, missed) chunks as the monitor would, and return the number of rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = 0
    with path.open("wb") as file:
        file.write(",".join(CSV_COLUMNS).encode() + b"\n")
        for wakeup, exec_ns, missed in chunks:
            iteration = np.arange(rows, rows + len(wakeup))
            columns = (
                iteration,
                30 * 10**9 + iteration * period_ns,
                wakeup,
                exec_ns,
                np.ones_like(missed),
                missed,
            )
            table = pa.table([np.ascontiguousarray(column) for column in columns], names=CSV_COLUMNS)
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))
            rows += len(wakeup)
    return rows


def write_preset(folder, preset, most_repetitions=1000):
    """A preset's own cells, repetitions and lengths, on the host clock. CSVs of a kind are one file."""
    experiment = load_experiment(preset, (), ())
    plan = expand(experiment, Facts(name="qemu", emulated=True, cpus=frozenset(range(4)), disposable=True))
    originals, records, random = {}, [], np.random.default_rng(0)
    for each in (each for each in plan.scenarios if each.repetition <= most_repetitions):
        instances = []
        for member in each.instances:
            csv, rows = scenario_path(each) / f"{member.name}.csv", sizing.samples(member.task)
            if (kind := (rows, len(records) % 61)) not in originals:
                write_csv(folder / csv, long_instance(rows, seed=kind[1]).chunks, member.task.period_ns)
                originals[kind] = folder / csv, sha256(folder / csv)
            else:
                (folder / csv).parent.mkdir(parents=True, exist_ok=True)
                (folder / csv).hardlink_to(originals[kind][0])
            found = {"csv": str(csv), "samples": rows, "sha256": originals[kind][1]}
            instances.append(member.model_copy(update=found | {"granted": _granted(member, each, random)}))
        aggressors = [
            group.model_copy(
                update={"granted": _granted(group, each, random)}
                | {
                    key: random.integers(low, high, group.count).tolist()
                    for key, low, high in (("jobs", 790, 801), ("missed", 0, 11), ("migrations", 0, 800))
                }
            )
            for group in each.aggressors
        ]
        found = {key: random.random() for key in ("startup_s", "memory_per_instance_kib", "load_average")}
        found |= {key: int(random.integers(10**9)) for key in ("opened_ns", "memory_used_kib")}
        found |= {"instances": instances, "aggressors": aggressors, "verdict": "valid", "reason": None}
        records.append(each.model_copy(update=found | {"boot_id": f"{each.repetition:036}"}))
    run = RunRecord(
        rtcbench="0.1.0",
        name=experiment.name,
        started="2026-01-01T00:00:00Z",
        experiment=experiment.model_dump(mode="json", exclude_unset=True),
        environment=Environment(target="qemu", clock="host", emulated=True),
        scenarios=records,
        pruned=plan.pruned,
    )
    store.write_run(folder, run)
    return folder


def _granted(member, scenario, random):
    """As much as a real monitor reports, with counters that differ in every repetition."""
    counters = {name: random.integers(10**5, 10**9, 2).tolist() for name in member.task.counters}
    inside = {"pid": int(random.integers(1000, 10**6)), "uid": 0, "memory_kib": 2019664}
    inside |= {"kernel": "6.12.0-synthetic", "boot_id": f"{scenario.repetition:036}", "machine": "synthetic"}
    return Granted(
        **{"backend": "posix", "budget_ns": None, "timer_slack_ns": 0, "rtprio_limit": 0, "page_faults": 0},
        **{"policy": member.task.policy, "priority": member.task.priority, "cpus": [0, 1, 2, 3]},
        **{"memory_locked": True, "host_uid": 0, "user_namespace": False, "capabilities": ["all"]},
        counters={name: {"total": max(pair), "max": min(pair)} for name, pair in counters.items()},
        inside=inside,
    )


@contextmanager
def edited(folder):
    """The folder's run.json as plain data, which is written back afterwards."""
    record = json.loads((folder / "run.json").read_text())
    yield record
    (folder / "run.json").write_text(json.dumps(record))


def sha256(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_scenario(folder, fields, nested):
    repetition = fields.get("repetition", 1)
    parts = [fields["name"], *([fields.get("cell") or "default", str(repetition)] if nested else [])]
    records, seen = [], {}
    for each in fields["instances"]:
        seen[each.mode] = seen.get(each.mode, 0) + 1
        name = each.name or f"{each.mode}-{seen[each.mode]}"
        csv = "/".join(part.replace("/", "_") for part in [*parts, f"{name}.csv"])
        period_ns = each.task.get("period_ns", 1_000_000)
        rows = write_csv(folder / csv, each.chunks, period_ns)
        task = {
            "period_ns": period_ns,
            "deadline_ns": period_ns,
            "iterations": rows,
            "priority": 80,
            "cpu": 1,
        }
        task = TaskRecord(**task | each.task)
        granted = {
            "policy": task.policy,
            "priority": task.priority,
            "cpus": [task.cpu or 0],
            "memory_locked": True,
            "host_uid": 1000 if each.mode == "rootless" else 0,
            "user_namespace": each.mode == "rootless",
            "page_faults": 0,
        }
        records.append(
            InstanceRecord(
                name=name,
                mode=each.mode,
                task=task,
                csv=csv,
                samples=rows,
                sha256=sha256(folder / csv),
                granted=Granted(**granted | each.granted),
            )
        )
    return ScenarioRecord(**{"boot_id": f"boot-{repetition}"} | fields | {"instances": records})
