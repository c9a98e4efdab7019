"""rtcbench gate as a user runs it: exit statuses, output and the JUnit file."""

import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from support.cli import RTCBENCH, rtcbench
from support.runs import instance, latencies, scenario, write_run


@pytest.fixture
def old(tmp_path):
    return write_run(tmp_path / "old", [scenario("bare"), scenario("rootful")])


def test_a_pass_is_labelled_and_lists_every_check_when_asked(old):
    output = rtcbench("gate", old, "--baseline", old, "--all").stdout
    assert output.startswith("PASSED: ")
    assert "(emulated, virtual clock)" in output
    assert output.count("passed wake-up p50: ") == 2


def test_a_regression_is_named_on_the_terminal_and_in_junit(tmp_path, old):
    slow = scenario("rootful", instance("rootful", wakeup=latencies(2000) + 1000))
    new = write_run(tmp_path / "new", [scenario("bare"), slow], kernel="6.13")
    limits, junit = tmp_path / "limits.yaml", tmp_path / "reports" / "gate.xml"
    limits.write_text("scenarios: {bare: {limits: {wakeup: {p99.99: 1ms}}}}")
    result = rtcbench("gate", new, "--baseline", old, "--limits", limits, "--junit", junit, expect=1)
    assert "FAILED wake-up p50: " in result.stdout
    assert "kernel: 6.12.0-synthetic -> 6.13" in result.stdout
    root = ElementTree.parse(junit).getroot()
    bad = {(case.get("classname"), case.get("name"), case[0].tag) for case in root.iter("testcase")}
    assert {each for each in bad if each[2] != "system-out"} == {
        ("rootful", "wake-up p50 against the baseline", "failure"),
        ("rootful", "wake-up mean against the baseline", "failure"),
        ("bare", "wake-up p99.99 against the limit", "error"),
    }
    assert [root.get(key) for key in ("tests", "failures", "errors")] == [str(len(bad)), "2", "1"]


def test_a_refusal_has_status_2_and_replaces_the_report_of_an_earlier_pass(tmp_path, old):
    junit = tmp_path / "gate.xml"
    junit.write_text('<testsuites errors="0"/>')
    result = rtcbench("gate", old, "--junit", junit, expect=2)
    assert "give --baseline RUN, --limits FILE or both" in result.stderr
    assert ElementTree.parse(junit).getroot().get("errors") == "1"


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_gate_that_is_ended_leaves_no_earlier_pass(tmp_path, old, signal_number):
    junit = tmp_path / "gate.xml"
    junit.write_text('<testsuites errors="0"/>')
    (old / "run.json").unlink()
    os.mkfifo(old / "run.json")
    with (
        subprocess.Popen([*RTCBENCH, "gate", old, "--baseline", old, "--junit", junit]) as process,
        (old / "run.json").open("w"),  # returns once the gate reads it
    ):
        process.send_signal(signal_number)
        assert process.wait() != 0
    assert ElementTree.parse(junit).getroot().get("errors") == "1"


def test_a_reader_that_stops_early_changes_no_verdict(tmp_path, old):
    command = [*RTCBENCH, "gate", old, "--baseline", old, "--junit", tmp_path / "gate.xml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert ElementTree.parse(tmp_path / "gate.xml").getroot().get("errors") == "0"


def test_junit_never_overwrites_another_kind_of_file(old):
    before = (old / "run.json").read_bytes()
    result = rtcbench("gate", old, "--baseline", old, "--junit", old / "run.json", expect=2)
    assert "not a JUnit file" in result.stderr
    assert (old / "run.json").read_bytes() == before


def test_hostile_names_stay_text(tmp_path):
    names = ["<img src=x onerror=alert(1)>&amp;]]>", "=HYPERLINK(A1)", "[red]a[b]\x1b[2J\x07"]
    scenarios = [scenario(name, instance(name=name), instance(name="b", wakeup=1)) for name in names]
    run = write_run(tmp_path / "<b>=1+1\x1b[2J", scenarios)
    limits, junit = tmp_path / "limits.yaml", tmp_path / "gate.xml"
    rules = {name: {"limits": {"wakeup": {"p50": "1us"}}} for name in names}
    limits.write_text(yaml.safe_dump({"scenarios": rules}))
    output = rtcbench("gate", run, "--limits", limits, "--junit", junit, expect=1).stdout
    shown = [*names[:2], r"[red]a[b]\x1b[2J\x07"]
    assert "\x1b" not in output
    assert all(f"{name}: FAILED" in output for name in shown)
    root = ElementTree.parse(junit).getroot()
    assert [suite.get("name") for suite in root] == shown
    assert {each.tag for each in root.iter()} == {
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
        "system-out",
    }


def test_a_scenario_that_nothing_checks_is_not_called_passed(tmp_path):
    run = write_run(tmp_path / "run", [scenario("bare"), scenario("rootless")])
    (limits := tmp_path / "limits.yaml").write_text("scenarios: {bare: {limits: {missed: 0}}}")
    said = rtcbench("gate", run, "--limits", limits).stdout
    assert "bare: passed\nrootless: valid, and not checked\n" in said
    assert "no limit or baseline" in rtcbench("gate", run, "--limits", limits, "--strict", expect=1).stdout
