"""`compare` and `trend`, on synthetic runs whose answers are known."""

import json

import numpy as np
import pytest

import rtcbench as api
from rtcbench.gate.limits import Tolerance
from rtcbench.trend import steps
from support import foreign
from support.cli import rtcbench
from support.runs import edited, instance, latencies, scenario, write_run

OLD, NEW = latencies(3000, 5000, seed=1), latencies(3000, 4000, seed=2)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    same = scenario("rootless", instance("rootless", wakeup=OLD))
    write_run(folder / "a", [scenario("bare", instance(wakeup=OLD)), same], cmdline="quiet psi=1")
    write_run(folder / "b", [same, scenario("bare", instance(wakeup=NEW))], cmdline="quiet psi=1 psi=0")
    return folder / "a", folder / "b"


def test_the_ratio_is_that_of_the_samples_and_the_argument_is_named(runs):
    found = json.loads(rtcbench("compare", *runs, "--json").stdout)
    ratios = {(each["scenario"], each["metric"], each["statistic"]): each["ratio"] for each in found["pairs"]}
    median = ratios["bare", "wakeup", "p50"]
    assert median["value"] == np.sort(NEW)[1499] / np.sort(OLD)[1499]
    assert median["low"] < 0.8 < median["high"] < 0.82
    assert ratios["bare", "wakeup", "max"] == {"value": NEW.max() / OLD.max(), "low": None, "high": None}
    assert ratios["rootless", "wakeup", "p99"]["value"] == 1
    assert (found["differences"], found["warnings"]) == (
        [{"key": "cmdline.psi", "a": "psi=1", "b": "psi=0"}],
        [],
    )


def test_every_form_gives_the_same_answer(runs, tmp_path):
    found = api.compare(api.load(runs[0]), runs[1])
    sentence = found.as_dict()["verdicts"][1]
    assert sentence.startswith("bare: B's wake-up latency is ")
    assert "% lower at the median" in sentence
    rtcbench("report", *runs, "--out", tmp_path / "page.md")
    forms = (
        str(found),
        found.markdown(),
        rtcbench("compare", *runs).stdout,
        (tmp_path / "page.md").read_text(),
    )
    assert [sentence in " ".join(each.split()) and "psi=0" in each for each in forms] == [True] * 4


def test_the_kernels_options_that_differ_are_listed_and_a_great_many_are_counted(tmp_path):
    many = "\n".join(f"DRIVER_{n}=m" for n in range(500))
    configs = {"a": "HZ=250\nRSEQ=y\nSMP=y", "b": "HZ=100\nSMP=y", "c": f"HZ=250\n{many}", "unknown": ""}
    for name, config in configs.items():
        with edited(write_run(tmp_path / name, [scenario("bare")], kernel_config=name)) as record:
            record["kernel_configs"] = {name: config} if config else {}
    found = {name: api.compare(tmp_path / "a", tmp_path / name) for name in configs}
    assert found["b"].as_dict()["differences"] == [
        {"key": "config.HZ", "a": "250", "b": "100"},
        {"key": "config.RSEQ", "a": "y", "b": None},
    ]
    assert len(found["c"].as_dict()["differences"]) == 502
    assert "502 options of the kernel" in str(found["c"])
    assert found["unknown"].as_dict()["differences"] == []


def test_chance_is_not_called_a_difference(tmp_path):
    for seed, name in enumerate("ab"):
        write_run(tmp_path / name, [scenario("bare", instance(wakeup=latencies(3000, seed=seed)))])
    assert "not shown to differ at the median" in str(api.compare(tmp_path / "a", tmp_path / "b"))


def test_a_cell_is_a_baseline_for_the_others(tmp_path):
    cells = [
        scenario(
            "sweep",
            instance(wakeup=1000 * size, size=size),
            cell=f"size={size}",
            parameters={"task.size": size},
        )
        for size in (2, 3, 8)
    ]
    run = write_run(tmp_path / "a:b", cells)
    found = api.compare(f"{run}:sweep/size=2", run).as_dict()
    ratios = [
        e["ratio"]["value"] for e in found["pairs"] if (e["metric"], e["statistic"]) == ("wakeup", "p50")
    ]
    assert ratios == [1, 1.5, 4]
    assert "did not do the same" in found["warnings"][0]
    assert "It has: sweep/size=2, sweep/size=3" in rtcbench("compare", f"{run}:size=2", run, expect=2).stderr


def test_what_cannot_be_compared_is_said(runs, tmp_path):
    other = write_run(
        tmp_path / "host", [scenario("bare"), scenario("rootless", reason="it died")], clock="host"
    )
    text = rtcbench("compare", runs[0], other, expect=3).stdout
    assert "different clocks" in text
    assert "Invalid in B, and so not compared: rootless" in text
    (tmp_path / "theirs.txt").write_text(foreign.CYCLICTEST_NEW)
    assert "records neither machine nor clock" in str(api.compare(f"{runs[0]}:bare", tmp_path / "theirs.txt"))
    apart = write_run(tmp_path / "apart", [scenario("x"), scenario("y")])
    assert "nothing in common" in rtcbench("compare", runs[0], apart, expect=2).stderr


@pytest.mark.parametrize(("planted", "expected"), [(1, []), (1.15, [12])])
def test_a_step_in_twenty_runs_is_found_and_none_without_one(tmp_path, planted, expected):
    levels = np.random.default_rng(3).normal(1, 0.015, 20)
    for day, level in enumerate(levels):
        wakeup = latencies(1000, 5000 * level * (planted if day >= 12 else 1), 0.05, day)
        folder = write_run(
            tmp_path / f"{day * 7 % 20}", [scenario("bare", instance(wakeup=wakeup))], clock="host"
        )
        with edited(folder) as record:
            record |= {
                "started": f"2026-01-{day + 1:02}",
                "about": {"label": f"night-{day}", "commit": "abc123"},
            }
            record["environment"]["podman"] = "5.4" if day < 12 else "5.5"
    runs = sorted(tmp_path.iterdir())
    found = json.loads(rtcbench("trend", *runs, "--json").stdout)
    at = {
        (each["metric"], each["statistic"]): [step["at"] for step in each["steps"]]
        for each in found["figures"]
    }
    assert at == {
        ("wakeup", "p50"): expected,
        ("wakeup", "p99"): expected,
        ("exec", "p50"): [],
        ("exec", "p99"): [],
    }
    if expected:
        assert (
            "At night-12 abc123, Podman: 5.4 -> 5.5"
            in rtcbench("trend", *runs, "--figures", tmp_path / "f").stdout
        )
        assert ">step<" in (tmp_path / "f/trend-bare-wake-up-p50.svg").read_text()


def test_steps_up_and_down_and_at_the_last_run_are_found_around_a_gap():
    values = [100.0] * 5 + [None] + [200.0] * 30 + [150.0]
    assert [(each.at, each.after_ns) for each in steps(values, Tolerance(0.02), 1e-4)] == [
        (6, 200),
        (36, 150),
    ]
    assert steps([100.0] * 5 + [101.0] * 5, Tolerance(0.02), 1e-4) == []


@pytest.mark.parametrize("levels", [(50, 250, 50), (50, 150, 250)])
def test_a_second_step_is_not_taken_for_scatter(levels):
    values = [level + wobble for level in levels for wobble in (0.0, 0.3, -0.2, 0.1)]
    assert [each.at for each in steps(values, Tolerance(0.02), 1e-4)] == [4, 8]
