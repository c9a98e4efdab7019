"""What was asked and what happened: no field is misspelt, dropped or left out of a comparison unnoticed."""

import json

import pytest
from pydantic import ValidationError, create_model

from rtcbench.experiment import job, members, model
from rtcbench.experiment.expand import expand
from rtcbench.experiment.load import load_experiment
from rtcbench.experiment.resolve import recorded
from rtcbench.runfolder import outcome, spec, store
from rtcbench.runfolder.model import AggressorRecord, InstanceRecord, LoadRecord, ScenarioRecord
from rtcbench.runfolder.record import Mark
from rtcbench.targets.base import Facts
from rtcbench.units import DurationNs
from support.runs import write_run

TASK = spec.TaskRecord(period_ns=1000, deadline_ns=1000)


def test_a_misspelt_field_is_an_error_at_any_depth_and_in_a_copy():
    with pytest.raises(ValidationError, match="TaskRecord has no field prority"):
        InstanceRecord(name="a", mode="bare", task={"period_ns": 1, "deadline_ns": 1, "prority": 5})
    with pytest.raises(ValueError, match="TaskRecord has no field cpus"):
        TASK.model_copy(update={"cpus": [1]})


def test_a_later_releases_fields_survive_a_rewrite_at_every_depth(tmp_path):
    path = write_run(tmp_path) / "run.json"
    data = json.loads(path.read_text())
    scenario = data["scenarios"][0]
    instance = scenario["instances"][0]
    for part in (data, data["environment"], scenario, instance, instance["task"], instance["granted"]):
        part["later"] = {"a": [1]}
    path.write_text(json.dumps(data))
    run = store.read_run(tmp_path)
    again = [
        each.with_outcome(outcome.ScenarioOutcome(verdict="valid", boot_id="boot-1"))
        for each in run.scenarios
    ]
    store.write_run(tmp_path, run.model_copy(update={"scenarios": again}))
    assert json.loads(path.read_text()) == data
    assert "later" not in json.dumps(run.scenarios[0].set_up())


@pytest.mark.parametrize(
    ("stored", "asked", "happened"),
    [
        (ScenarioRecord, spec.ScenarioSpec, [outcome.ScenarioOutcome]),
        (InstanceRecord, spec.InstanceSpec, [outcome.InstanceOutcome]),
        (AggressorRecord, spec.AggressorSpec, [outcome.InstanceOutcome, outcome.AggressorOutcome]),
        (LoadRecord, spec.LoadSpec, [outcome.LoadOutcome]),
    ],
)
def test_each_stored_field_was_either_asked_for_or_happened(stored, asked, happened):
    parts = [name for kind in (asked, *happened) for name in kind.model_fields]
    assert sorted(stored.model_fields) == sorted(parts)


def test_a_set_up_has_no_outcome_and_no_field_with_an_ignored_mark():
    group = AggressorRecord(name="a", mode="bare", task=TASK, count=2, jobs=[5, 5], samples=3)
    found = group.set_up(Mark.LABEL, Mark.LENGTH)
    assert set(found) == {
        "mode",
        "task",
        "tenant",
        "program",
        "files",
        "runtime",
        "through",
        "count",
        "spread",
    }
    assert set(spec.TaskRecord.model_fields) - set(found["task"]) == {"iterations", "duration_ns", "warmup"}


def test_a_new_task_key_needs_only_its_two_declarations_to_reach_the_monitor():
    keys = {"spin_up": (DurationNs, 0), "yields": (bool, False), "quiet": (bool, False)}
    written = create_model("Task", __base__=members.Task, **keys)(spin_up="5us", yields=True, deadline="1ms")
    with pytest.raises(ValidationError, match="TaskRecord has no field quiet, spin_up, yields"):
        recorded(spec.TaskRecord, written)
    fields = {"spin_up_ns": (int, 0), "yields": (bool, False), "quiet": (bool, False)}
    task = recorded(create_model("TaskRecord", __base__=spec.TaskRecord, **fields), written)
    added = set(job.monitor_arguments(task, 1)) - set(
        job.monitor_arguments(recorded(spec.TaskRecord, members.Task(deadline="1ms")), 1)
    )
    assert added == {"--spin-up=5000ns", "--yields"}


def test_one_scenario_that_has_not_run_is_its_spec_and_nothing_more():
    (scenario,) = expand(load_experiment("containers", only=["mixed"]), Facts("test")).scenarios
    assert (scenario.valid, scenario.reason) == (False, outcome.NOT_RUN)
    assert [(each.mode, each.csv, each.granted) for each in scenario.instances] == [
        (mode, None, None) for mode in ("bare", "rootful", "rootless")
    ]


def test_a_choice_may_be_written_in_any_case():
    task = members.Task(policy=" FIFO", workload="AddMul", backend="Posix", counters=["CPU-ns"])
    assert (task.policy, task.workload, task.backend, task.counters) == (
        "fifo",
        "addmul",
        "posix",
        ("cpu_ns",),
    )
    assert model.Scenario(name="a", kernel="RT", instances=[{"mode": "Bare"}]).kernel == "rt"
