"""The preset lifecycle, and other work beside a running task. `make lifecycle-check` runs this."""

import collections
import itertools
import re

import pytest

from rtcbench.analysis.load import load
from rtcbench.analysis.spikes.traced import traced
from support.cli import rtcbench
from support.experiments import column, scenarios, write_experiment

pytestmark = [pytest.mark.boot, pytest.mark.long]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lifecycle") / "run"
    print(rtcbench("run", "lifecycle", "--out", folder).stdout)
    return folder


def gaps_ns(folder):
    return [b - a for a, b in itertools.pairwise(column(folder / "loop.csv", "release_ns"))]


@pytest.mark.parametrize("name", ["neighbours", "handover"])
def test_no_period_is_lost_or_repeated(run, name):
    assert gaps_ns(run / name) == [1_000_000] * 5999
    assert column(run / name / "loop.csv", "missed") == [0] * 6000
    rtcbench("verify", run)


def test_a_restart_leaves_a_gap_of_at_most_30_ms(run):
    (event,) = scenarios(run)["restart"]["events"]
    assert 1_000_000 < max(gaps_ns(run / "restart")) == event["around"]["loop"]["gap_ns"] <= 30_000_000


def test_after_each_bad_update_the_old_version_is_in_charge(run):
    events = scenarios(run)["bad-update"]["events"]
    assert [each["around"]["loop"]["missed"] <= 1 for each in events] == [True] * 6
    assert all("the old version carries on" in each["output"] for each in events)
    # It would have said that its last job was done.
    assert (run / "bad-update/files/loop.log").read_text() == "first job: 1 jobs in 1 periods\n"


def test_twenty_handovers_of_a_megabyte_count_every_period_once(tmp_path):
    changes = ["task.duration=15s", "events.0.every=700ms", "events.0.times=20"]
    options = (f"--set=scenarios.handover.{each}" for each in changes)
    print(rtcbench("run", "lifecycle", "--only=handover", *options, "--out", tmp_path).stdout)
    assert gaps_ns(tmp_path / "handover") == [1_000_000] * 14_999
    assert sum(column(tmp_path / "handover/loop.csv", "missed")) == 0
    logs = ["loop.log", *(f"loop-v{n}.log" for n in range(2, 22))]
    said = "".join((tmp_path / "handover/files" / log).read_text() for log in logs)
    counts = [(int(jobs), int(periods)) for jobs, periods in re.findall(r"(\d+) jobs in (\d+) periods", said)]
    assert (len(counts), said.count("with the state whole")) == (41, 20)
    assert all(jobs == periods for jobs, periods in counts)
    assert [first - last for (last, _), (first, _) in zip(counts[1::2], counts[2::2], strict=True)] == [
        1
    ] * 20


def test_no_work_on_containers_costs_a_fifo_task_a_deadline_and_its_spikes_have_names(tmp_path):
    other = {"name": "other", "mode": "rootless", "program": {"file": "rtcbench:loop", "threads": {}}}
    stats = (
        "for i in $(seq 20); do cat /sys/fs/cgroup/memory.stat /sys/fs/cgroup/*/memory.stat; done >/dev/null"
    )
    check = {"instance": "other", "command": ["/rt-loop", "--check"]}
    work = [
        {"do": "start", "instance": "other"},
        {"do": "exec", **check},
        {"do": "healthcheck", **check},
        {"do": "restart", "instance": "other"},
        {"do": "stop", "instance": "other"},
        {"do": "command", "command": ["podman", "load", "-i", "/usr/share/rtcontainers/rt-monitor-oci.tar"]},
        {"do": "command", "command": ["sh", "-c", stats]},
        {"do": "command", "command": ["true"]},
    ]
    events = [{"at": f"{100 + 700 * n}ms", **each} for n, each in enumerate(work)]
    plain = {"instances": [{"name": "task", "mode": "rootless"}, other], "events": events}
    both = {"plain": plain, "traced": plain | {"trace": {"threshold": "16us", "keep": 2000}}}
    experiment = write_experiment(tmp_path, both, profile="full", task={"duration": "6s"})
    print(rtcbench("run", experiment, "--out", tmp_path / "run").stdout)
    assert column(tmp_path / "run/plain/task.csv", "missed") == [0] * 6000
    assert max(column(tmp_path / "run/plain/task.csv", "wakeup_ns")) < 50_000
    assert scenarios(tmp_path / "run")["plain"]["events"][1]["output"] == "well\n"
    (found,) = traced(load(tmp_path / "run"))
    print(causes := collections.Counter(spike.cause.holder.kind for spike in found.spikes))
    assert (causes.total() > 10, causes["unexplained"]) == (True, 0)
