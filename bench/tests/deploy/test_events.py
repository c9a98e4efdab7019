"""`events` in an experiment: what is refused, and what one short boot records."""

import itertools

import pytest

from rtcbench.errors import InputError
from rtcbench.experiment.expand import expand
from rtcbench.experiment.load import load_experiment
from rtcbench.targets.base import Facts
from support.cli import rtcbench
from support.experiments import column, scenarios, write_experiment

SAMPLE = {"file": "rtcbench:loop"}


def loop(mode="bare", **keys):
    return [{"name": "loop", "mode": mode, "program": SAMPLE | {"measure": "header"} | keys}]


def at(time, do, **keys):
    return {"at": time, "do": do, **({} if do == "command" else {"instance": "loop"}), **keys}


def expanded(folder, *events, instances=None):
    scenario = {"instances": instances or loop(), "events": list(events)}
    experiment = write_experiment(folder, {"s": scenario}, task={"duration": "2s"})
    return expand(load_experiment(str(experiment)), Facts("local")).scenarios[0]


def test_repeats_are_spelt_out_in_the_order_of_their_times(tmp_path):
    found = expanded(tmp_path, at("100ms", "command", command=["true"], every="600ms"), at("1s", "restart"))
    assert [(each.name, each.at_ns // 10**6) for each in found.events] == [
        ("event1-1", 100),
        ("event1-2", 700),
        ("event2", 1000),
        ("event1-3", 1300),
    ]


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([at("2s", "stop")], "2s is outside the window of 2s"),
        ([at("1s", "restart", every="600ms", times=3)], "2.2s is outside the window"),
        ([at("0s", "restart", every="1ns")], "1,000 events"),
        ([at("0s", "restart", every="10ms")], "may start 76 times"),
        ([at("1s", "start")], "already running at 1s"),
        ([at("1s", "kill"), at("1500ms", "restart")], "not running at 1.5s"),
        ([at("1s", "stop", instance="lop")], "no instance lop. There are: loop"),
        ([at("1s", "update")], "needs program"),
        ([at("1s", "stop", command=["true"])], "takes no command"),
        ([at("1s", "exec", command=["true"])], "needs a container"),
        ([at("1s", "update", program=SAMPLE, probation="1s")], "lacks `handover: true`"),
        ([at("1s", "update", program={"file": "absent"})], "absent"),
    ],
)
def test_what_cannot_happen_is_refused(tmp_path, events, cause):
    with pytest.raises(InputError, match=cause):
        expanded(tmp_path, *events)


def test_a_monitor_cannot_be_restarted(tmp_path):
    with pytest.raises(InputError, match="is a monitor"):
        expanded(tmp_path, at("1s", "restart"), instances=[{"name": "loop", "mode": "bare"}])


@pytest.mark.boot
def test_events_are_recorded_and_one_that_fails_or_outlasts_the_window_is_no_pass(tmp_path):
    update = at("200ms", "update", program=SAMPLE)
    trials = {
        "handover": {"instances": loop(handover=True), "events": [update]},
        "stopped": {
            "instances": loop(),
            "events": [at("200ms", "kill"), at("300ms", "start"), at("800ms", "stop")],
        },
        "traced": {"instances": loop(measure="kernel"), "events": [update]},
        "said": {"events": [at("500ms", "command", command=["echo", "<b>hello"])]},
        "failed": {"events": [at("500ms", "command", command=["sh", "-c", "echo no gyro; exit 4"])]},
        "late": {"events": [at("500ms", "command", command=["sleep", "9"])]},
    }
    experiment = write_experiment(tmp_path, trials, task={"duration": "1s"})
    done = rtcbench("run", experiment, "--out", run := tmp_path / "run", expect=3)
    found = scenarios(run)
    assert [name for name, each in found.items() if each["reason"]] == ["failed", "late"], done.stdout
    releases = column(run / "handover/loop.csv", "release_ns")
    assert ({b - a for a, b in itertools.pairwise(releases)}, len(releases)) == ({1_000_000}, 1000)
    for name in ("stopped", "traced"):
        missed = column(run / name / "loop.csv", "missed")
        assert len(missed) + sum(missed) == pytest.approx(1000, abs=1)
    killed, _, stopped = (each["around"]["loop"] for each in found["stopped"]["events"])
    assert (100e6 < killed["gap_ns"] < 130e6, 195 <= stopped["missed"] <= 200) == (True, True)
    (said,) = found["said"]["events"]
    assert said["output"] == "<b>hello\n"
    assert 0 <= said["began_ns"] - found["said"]["opened_ns"] - 500_000_000 < 5_000_000
    assert (found["failed"]["reason"], found["failed"]["events"][0]["status"]) == (
        "event1 (command) failed: no gyro",
        4,
    )
    assert "had not ended when the window closed" in found["late"]["reason"]
    assert "handover: event1, update loop" in done.stdout
    assert "handover: event1, update loop" in (run / "report.html").read_text().replace("<wbr>", "")


@pytest.mark.boot
def test_the_shell_gives_back_a_commands_output_and_status(tmp_path):
    (tmp_path / "a file").write_text("it's here\n")
    command = ["sh", "-c", 'uname -m; cat "$0"; echo oops >&2; exit 7', "a file"]
    done = rtcbench("shell", "--profile", "fast", "--copy", tmp_path / "a file", "--", *command, expect=7)
    assert (done.stdout, done.stderr.splitlines()[-1]) == ("aarch64\nit's here\n", "oops")
