"""`make acceptance` names the step that failed. kas, EVL's tools and Podman are stand-ins here."""

import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from layer.metadata import LAYER, REPOSITORY

SUMMARY = "RTS|      1.204|      2.310|      9.875|       0|     {}|    00:01:00/00:01:00"
GOOD = {
    # As kas does, it makes its build folder but not that folder's parent.
    "kas": 'mkdir "${KAS_BUILD_DIR:-build}" 2>/dev/null || [ -z "$KAS_BUILD_DIR" ]',
    "podman": "true",
    "make": "true",
    "evl": '[ "$1" = check ] || command -v hectic',
    "hectic": "true",
    "latmus": f"echo '{SUMMARY.format(0)}'",
}
BUILD_STEPS = ["parse", "dry-run", "fetch", "build", "flight", "carrier", "layer"]
STEPS = [*BUILD_STEPS, "boot", "evl-check", "hectic", "latmus"]


def fails_on(words):
    return f'case "$*" in *"{words}"*) exit 1;; esac'


def sent_back(folder):
    """The text of each file in the one archive."""
    (archive,) = folder.glob("acceptance-*.tar.gz")
    with tarfile.open(archive) as file:
        return {each.name.partition("/")[2]: file.extractfile(each).read().decode() for each in file}


def accept(folder, arguments, **changed):
    for name, body in {**GOOD, **changed}.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    # A copy takes the folder above it for a fresh checkout.
    (folder / "bench").mkdir()
    (folder / LAYER.name).symlink_to(LAYER)
    script = shutil.copy(REPOSITORY / "bench/acceptance.py", folder / "bench")
    command = [sys.executable, script, "--results", folder, *arguments]
    environment = {**os.environ, "PATH": f"{folder}:/usr/bin:/bin", "KAS": str(folder / "kas")}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_every_step_passes(tmp_path):
    result = accept(tmp_path, ["--target", "local", *STEPS])
    assert (result.returncode, result.stdout.split()) == (
        0,
        [word for step in STEPS for word in (step, "passed")],
    )


@pytest.mark.parametrize(
    ("program", "body", "step", "reason"),
    [
        ("kas", "echo 'ERROR: ParseError at x.bb:3'; false", "parse", "status 1: ParseError at x.bb:3"),
        ("kas", fails_on("--dry-run"), "dry-run", "status 1"),
        ("kas", fails_on("-c fetch linux-evl"), "fetch", "status 1"),
        ("kas", fails_on("--runall=fetch"), "fetch", "status 1"),
        ("kas", fails_on("--dry-run libevl"), "layer", "status 1"),
        ("kas", fails_on("yocto-check-layer"), "layer", "status 1"),
        ("kas", '[ "$1" = shell ]', "build", "status 1"),
        ("kas", fails_on("kas/flight.yml"), "flight", "status 1"),
        ("kas", fails_on("meta-carrier/layer.yml"), "carrier", "status 1"),
        ("evl", "echo CONFIG_FTRACE=y", "evl-check", "objects"),
        ("hectic", "exit 42", "hectic", "status 42"),
        ("latmus", f"echo '{SUMMARY.format(3)}'", "latmus", "in-band 3 times"),
        ("latmus", "true", "latmus", "no summary"),
    ],
)
def test_the_failed_step_is_named_and_later_ones_do_not_pass(program, body, step, reason, tmp_path):
    result = accept(tmp_path, ["--target", "local", *STEPS], **{program: body})
    verdicts = [line.split(maxsplit=1)[1] for line in result.stdout.splitlines()]
    failed = STEPS.index(step)
    assert result.returncode == 1
    assert reason in verdicts.pop(failed)
    assert verdicts == ["passed"] * failed + ["not run"] * (len(STEPS) - failed - 1)


def test_with_no_arguments_it_builds_and_says_that_nothing_was_booted(tmp_path):
    result = accept(tmp_path, [])
    assert (result.returncode, result.stdout.split()[::2]) == (0, BUILD_STEPS)
    assert "not booted" in result.stderr


@pytest.mark.parametrize(("files", "left_out"), [("a.yml", set()), ("a.yml:kas/preempt-rt.yml", {"libevl"})])
def test_the_layer_step_names_every_recipe(files, left_out, tmp_path):
    assert accept(tmp_path, ["--kas", files, "layer"], kas='echo "ran $*"').returncode == 0
    named = sent_back(tmp_path)["layer.log"].partition(f"ran shell {files} -c bitbake --dry-run ")[2]
    recipes = {path.stem.split("_")[0] for path in LAYER.glob("recipes-*/*/*.bb")}
    assert set(named.splitlines()[0].split()) == recipes - left_out


def test_one_file_has_the_verdicts_the_output_and_the_failed_tasks_log(tmp_path):
    (tmp_path / "log.do_compile.7").write_text("the compiler's words")
    kas = f'[ "$1" = shell ] || {{ echo "ERROR: Logfile of failure stored in: {tmp_path}/log.do_compile.7"'
    result = accept(tmp_path, [], kas=kas + " >&2; false; }")
    files = sent_back(tmp_path)
    assert result.stdout in files["summary.txt"]
    assert "Logfile of failure" in files["build.log"]
    assert files["task-0-log.do_compile.7.log"] == "the compiler's words"
    assert result.stderr.endswith(".tar.gz\n")


def test_that_file_has_the_targets_logs(tmp_path):
    accept(tmp_path, ["--target", "local", "evl-check"], evl="echo CONFIG_FTRACE=y")
    assert sent_back(tmp_path)["out/evl-check.log"] == "CONFIG_FTRACE=y\n"


def test_a_run_that_is_stopped_leaves_that_file_too(tmp_path):
    result = accept(tmp_path, [], kas="echo begun; sleep 1; kill $PPID; exec sleep 60")
    assert (result.returncode, result.stdout.splitlines()[0]) == (1, "parse       FAILED: it was interrupted")
    assert "begun" in sent_back(tmp_path)["parse.log"]


@pytest.mark.parametrize(
    ("arguments", "message"), [(["build", "boot"], "Accept its licence"), (["biuld"], "no step 'biuld'")]
)
def test_bad_usage_is_refused_before_anything_runs(arguments, message, tmp_path):
    result = accept(tmp_path, arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
