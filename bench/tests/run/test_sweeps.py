"""One sweep in the guest: whole, killed and resumed, and in two shards. `make sweep-check` runs this."""

import json
import re

import pytest

from support.cli import rtcbench
from support.experiments import record, start_until, write_experiment

pytestmark = [pytest.mark.boot, pytest.mark.long]


def cells(*folders):
    """Each cell's count and median execution time, which under the virtual clock follows from its size."""
    series = json.loads(rtcbench("summary", *folders, "--json").stdout)["series"]
    return [
        (each["cell"], each["instance"], each["count"], pytest.approx(each["p50_us"], rel=0.01))
        for each in series
        if each["metric"] == "exec"
    ]


def test_resumed_and_sharded_sweeps_have_the_cells_of_a_whole_one(tmp_path):
    scenario = {
        "aggressors": [{"mode": "bare", "task": {"priority": 70, "size": 10000}}],
        "sweep": {"task.size": [10000, 20000, 30000, 900000], "aggressors.0.count": [1, 2]},
    }
    run = ["run", write_experiment(tmp_path, {"a": scenario}, task={"iterations": 200, "workload": "addmul"})]
    whole, killed, one, two, merged = (tmp_path / name for name in ("whole", "killed", "1", "2", "merged"))
    rtcbench(*run, "--out", whole)
    expected = cells(whole)
    assert len(expected) == 6
    assert len(record(whole)["pruned"]) == 2
    assert all(jobs >= 200 for each in record(whole)["scenarios"] for jobs in each["aggressors"][0]["jobs"])

    process = start_until("[3/6 done", *run, "--out", killed)
    process.kill()
    process.communicate()
    rtcbench("summary", killed, expect=3)
    rtcbench(*run, "--out", killed, "--resume")
    assert cells(killed) == expected
    assert len({each["boot_id"] for each in record(killed)["scenarios"]}) == 2

    for number, folder in enumerate((one, two), start=1):
        rtcbench(*run, "--out", folder, "--shard", f"{number}/2")
    assert len(cells(one)) == 3
    assert cells(two, one) == expected
    rtcbench("merge", one, two, "--out", merged)
    assert cells(merged) == expected
    rtcbench("report", one, two, "--out", tmp_path / "report.md")
    assert all(cell in (tmp_path / "report.md").read_text() for cell, *_ in expected)


def test_the_runtime_is_an_axis_and_the_one_that_starts_the_container(tmp_path):
    look = "for pid in $(busybox pidof conmon); do xargs -0 </proc/$pid/cmdline; done"
    scenario = {
        "instances": [{"mode": "rootless"}],
        "events": [{"at": "50ms", "do": "command", "command": ["sh", "-c", look]}],
        "sweep": {"instances.0.runtime": ["crun", "runc"]},
    }
    experiment = write_experiment(tmp_path, {"a": scenario}, task={"duration": "1s"})
    rtcbench("run", experiment, "--out", tmp_path / "run")
    assert {
        each["instances"][0]["runtime"]: re.findall(r" -r \S*/(\w+) ", each["events"][0]["output"])
        for each in record(tmp_path / "run")["scenarios"]
    } == {"crun": ["crun"], "runc": ["runc"]}
