"""What the report says first: the conditions, the worst sample, which is faster, and under which settings."""

import json

import numpy as np
import pytest

from rtcbench.analysis import csvfile
from rtcbench.analysis.load import load
from rtcbench.report import environment, markdown, plots, results, settings
from rtcbench.report.verdict import verdicts
from rtcbench.report.view import View
from rtcbench.runfolder.model import LoadRecord
from support.cli import rtcbench
from support.runs import instance, scenario, write_run

VM, CPU = (LoadRecord(name=kind, command=["stress-ng"], stressor=kind, cpu=1) for kind in ("vm", "cpu"))


def viewed(*arguments, **options):
    return View([load(write_run(*arguments, **options))])


def spiked(usual_ns, job, spike_ns):
    return np.where(np.arange(2000) == job, spike_ns, usual_ns)


@pytest.mark.parametrize(
    ("loads", "expected"),
    [
        (([], []), "none was added."),
        (([VM], [VM]), "stress-ng vm on CPU 1, in every scenario."),
        (([], [VM]), "stress-ng vm on CPU 1, in 1 of 2 scenarios (b)."),
        (([CPU], [VM]), "differs by scenario, among stress-ng cpu on CPU 1, stress-ng vm on CPU 1."),
    ],
)
def test_the_verdict_has_its_clock_profile_and_load(tmp_path, loads, expected):
    view = viewed(tmp_path, [scenario("a", loads=loads[0]), scenario("b", loads=loads[1])], profile="full")
    verdict, load_line = markdown.render(view).split("\n\n")[1:3]
    assert "emulated, virtual clock, full profile" in verdict
    assert load_line == f"Load: {expected}"


def test_the_worst_sample_of_each_metric_has_its_value_instance_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(csvfile, "CHUNK_BYTES", 4096)
    calm = instance(name="calm", wakeup=5000, exec_ns=100_000)
    late = instance(name="late", wakeup=spiked(5000, 1234, 77_000), exec_ns=spiked(100_000, 7, 150_000))
    again = scenario("pair", calm, late, repetition=2)
    text = markdown.render(viewed(tmp_path, [scenario("pair", calm, instance(name="late")), again]))
    where = "pair (not a bound): late, repetition 2, job"
    for row in (
        f"wake-up latency observed | 77.000 µs | {where} 1234, released at 31.234000 s, 1.234000 s after",
        f"execution time observed | 150.000 µs | {where} 7, released at 30.007000 s, 0.007000 s after",
        f"response time observed | 177.000 µs | {where} 1234,",
        "Samples | 8,000 |",
    ):
        assert text.partition("###")[0].count(row) == 1


def test_a_file_without_releases_gives_only_the_worst_samples_place(tmp_path):
    csv = tmp_path / "lone.csv"
    csv.write_text("iteration,wakeup_ns,exec_ns,missed\n0,10,1,0\n1,30,1,0\n2,20,1,0\n")
    (verdict,) = verdicts(View([load(csv)]))
    assert verdict.facts["wakeup"][-1][2].endswith("sample 2 of 3")
    assert verdict.load == "not recorded."


def test_two_runs_get_the_answer_of_compare(tmp_path):
    folders = [
        write_run(tmp_path / psi, [scenario("bare", instance(wakeup=ns, exec_ns=900))], cmdline=f"psi={psi}")
        for psi, ns in (("1", 5000), ("0", 4000))
    ]
    text = markdown.render(View([*map(load, folders)]))
    (said,) = json.loads(rtcbench("compare", *folders, "--json").stdout)["verdicts"]
    assert "20.0% lower at the median" in said
    assert said in text
    assert "B's execution time is the same at the median" in text
    assert "| cmdline.psi | psi=1 | psi=0 |" in text


def test_the_verdict_does_not_hide_a_longer_job_behind_an_equal_wake_up(tmp_path):
    runs = [
        write_run(tmp_path / str(ns), [scenario("bare", instance(exec_ns=ns))]) for ns in (20_000, 27_000)
    ]
    (said,) = json.loads(rtcbench("compare", *runs, "--json").stdout)["verdicts"]
    assert "B's execution time is 35.0% higher at the median" in said


def test_each_metric_has_its_own_overhead(tmp_path):
    bare, slower = instance(wakeup=5000, exec_ns=5000), instance("rootless", wakeup=6000, exec_ns=10_000)
    view = viewed(tmp_path, [scenario("bare", bare), scenario("rootless", slower)])
    ratios = {x.metric: {cell[:6] for cell in x.rows[0].cells[1:]} for x in results.overhead_tables(view)}
    assert ratios == {"wakeup": {"1.200×"}, "exec": {"2.000×"}, "response": {"1.600×"}}


def test_the_environment_has_the_values_in_force_and_not_those_before_tuning(tmp_path):
    changes = {"/proc/sys/kernel/sched_rt_runtime_us": ("950000", "-1")}
    tuning = [
        {"name": "no-throttling", "state": "applied", "changes": changes},
        {"name": "governor", "state": "unavailable"},
    ]
    before = {"sched_rt_runtime_us": "950000", "isolated_cpus": "", "timer_migration": "1"}
    scenarios = [
        scenario("plain"),
        scenario("tuned", tuning=tuning, system=before | {"isolated_cpus": "1"}),
        scenario("failed", reason="the load died"),
    ]
    tables = {each.title: each for each in environment.tables(viewed(tmp_path, scenarios, tuning=before))}
    assert tables[settings.TITLE].heads[2:] == ["sched_rt_runtime_us", "isolated_cpus"]
    assert [row.cells for row in tables[settings.TITLE].rows] == [
        ["plain", "none", "950000", "none"],
        ["tuned", "no-throttling", "-1", "1"],
        ["failed"],
    ]
    assert "950000" not in repr(tables["Machine and software"])
    assert "timer_migration: 1" in repr(tables["Machine and software"])


@pytest.mark.parametrize(
    ("task", "expected"),
    [({"cpu": 2, "count": 500}, []), ({"period_ns": 2_000_000, "size": 9}, ["period, deadline, size"])],
)
def test_an_overlay_of_unlike_tasks_says_so(tmp_path, task, expected):
    view = viewed(tmp_path, [scenario("bare"), scenario("other", instance("rootless", **task))])
    for figure in plots.draw(view, plots.chosen(["histogram", "box", "ccdf", "timeseries", "tails"])):
        said = [note.partition("tasks differ in ")[2].rstrip(".") for note in figure.charts[0].notes]
        assert [*filter(None, said)] == expected, figure.name
