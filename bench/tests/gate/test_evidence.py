"""`rtcbench evidence`, and `verify` on what it writes."""

import json
import random
import zipfile
from pathlib import Path

import pytest
import yaml

from rtcbench import evidence
from support.cli import rtcbench
from support.experiments import csv_bytes, write_experiment
from support.runs import edited, instance, scenario, write_run


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", [scenario("bare", instance(count=200))])


def limits(folder, most):
    rule = {"scenarios": {"*": {"limits": {"wakeup": {"max": most}}}}}
    (folder / "limits.yaml").write_text(json.dumps(rule))
    return folder / "limits.yaml"


@pytest.mark.parametrize(("most", "words"), [("1s", "The gate passed"), ("1us", "did NOT pass")])
def test_a_pack_holds_the_verdict_whichever_it_is(tmp_path, run, most, words):
    pack = tmp_path / "pack.zip"
    assert words in rtcbench("evidence", run, "--limits", limits(tmp_path, most), "--out", pack).stdout
    assert "complete, and as recorded" in rtcbench("verify", pack).stdout
    with zipfile.ZipFile(pack) as opened:
        assert words in opened.read("README.txt").decode()
        assert ("FAILED" in opened.read("review/verdict.txt").decode()) == (most == "1us")
        assert opened.read("run/bare/bare-1.csv") == (run / "bare/bare-1.csv").read_bytes()


def test_an_applications_pack_takes_other_overheads_and_keeps_its_threads_ids(tmp_path, run):
    written = {
        "name": "own",
        "scenarios": [{"name": "bare", "instances": [{"program": {"threads": {2: {}, "3": {}}}}]}],
    }
    own = write_run(tmp_path / "own", [scenario("bare", instance(count=200))], experiment=written)
    with edited(own) as record:
        program = {"image": "own", "digest": "0", "architecture": "arm64", "size_bytes": 1, "thread": 2}
        record["scenarios"][0]["instances"][0]["program"] = program
    tasks = {"policy": "fifo", "cpus": [1], "tasks": [{"name": "a", "period": "10ms", "budget": "1ms"}]}
    (tmp_path / "tasks.yaml").write_text(json.dumps(tasks))
    command = ("evidence", own, "--tasks", tmp_path / "tasks.yaml", "--out", tmp_path / "pack.zip")
    assert "Give --overheads" in rtcbench(*command, expect=2).stderr
    assert "is admitted" in rtcbench(*command, "--overheads", run).stdout
    with zipfile.ZipFile(tmp_path / "pack.zip") as opened:
        assert opened.read("overheads/run.json") == (run / "run.json").read_bytes()
        assert yaml.safe_load(opened.read("experiment.yaml")) == written


def test_any_changed_added_or_lost_byte_fails(tmp_path, run):
    evidence.write(evidence.Request(run), pack := tmp_path / "pack.zip")
    whole = pack.read_bytes()
    places = [0, 10, *range(len(whole) - 100, len(whole)), *random.Random(1).sample(range(len(whole)), 30)]
    changed = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places)
    for content in (*changed, whole[:-1], b"", whole + b"\n"):
        pack.write_bytes(content)
        assert evidence.check(pack).differences
    assert "was changed after packing" in rtcbench("verify", pack, expect=1).stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--with", "../secret"], "below the experiment's folder"),
        (["--with", "run"], "keeps these names"),
        (["--with", "absent"], "no such file"),
        (["--baseline", "altered"], "SHA-256 differs"),
        (["--out", "kept.zip"], "never overwrites"),
        (["--out", "pack.tar"], "name a .zip file"),
    ],
)
def test_what_cannot_be_evidence_is_refused_and_nothing_is_written(tmp_path, run, options, words):
    csv = write_run(tmp_path / "altered", [scenario("bare", instance(count=200))]) / "bare/bare-1.csv"
    csv.write_text(csv.read_text().replace("5", "4"))
    (tmp_path / "kept.zip").write_text("precious")
    before = sorted(tmp_path.iterdir())
    assert words in rtcbench("evidence", run, "--out", "pack.zip", *options, cwd=tmp_path, expect=2).stderr
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "kept.zip").read_text() == "precious"


@pytest.mark.long
def test_a_run_repeated_from_its_pack_gives_the_same_samples(tmp_path):
    scenarios = {mode: {"instances": [{"mode": mode}]} for mode in ("bare", "rootless")}
    experiment = write_experiment(tmp_path, scenarios)
    rtcbench("run", experiment, "--set", "task.iterations=1100", "--out", tmp_path / "first")
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/why.txt").write_text("review")
    tasks = ["--tasks", Path(__file__).parents[3] / "conf/tasksets/satellite.yaml"]
    rtcbench("evidence", "first", *tasks, "--with", "notes", "--out", "pack.zip", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "pack.zip") as opened:
        opened.extractall(there := tmp_path / "unpacked")
    assert (there / "notes/why.txt").read_text() == "review"
    assert "virtual clock" in (there / "review/plan.txt").read_text()
    for line in (there / "README.txt").read_text().splitlines()[-2:]:
        rtcbench(*line.split()[1:], cwd=there)
    assert len(csv_bytes(there / "again")) == 2
    assert csv_bytes(there / "again") == csv_bytes(tmp_path / "first")
