"""A board in the profile `full`, used by an ordinary user over SSH, and with rtcbench installed on it."""

import json
import sys

import pytest

from rtcbench import tools
from rtcbench.image import ext4
from support.board import running_board, target_file
from support.cables import NetworkCable
from support.cli import CHECKOUT, rtcbench
from support.experiments import column, record, start_until, write_experiment

pytestmark = [pytest.mark.boot, pytest.mark.long, pytest.mark.xdist_group("full-board")]

RT_UID = 1000
JOBS = 200
LEFT_BEHIND = (
    "podman ps -aq; ls -d /var/tmp/rtcbench-* /var/lib/rt/jobs/* 2>/dev/null; busybox pidof rt-monitor"
)
# Test doubles of the build tools, which the image lacks. They hand over the image's own programs.
BUILD_DOUBLES = {
    "cc": "echo cc, a test double",
    "meson": 'case $1 in setup) shift $(($# - 2)); mkdir "$1";; '
    'install) install -Dt "$5/usr/bin" /usr/bin/rt-*;; esac',
}


def experiment(folder, *modes):
    scenarios = {mode: {"instances": [{"mode": mode}]} for mode in modes}
    return write_experiment(folder, scenarios, task={"period": "10ms", "iterations": JOBS})


def card_with_rtcbench(folder):
    """rtcbench and all that it depends on, as pip installs them for the guest's Python."""
    tree = folder / "tree"
    guest = ["--python-version=3.13", *(f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 42))]
    options = ["--no-compile", "--only-binary=:all:", "--platform=manylinux2014_aarch64", "--target", tree]
    tools.run(sys.executable, "-m", "pip", "install", *guest, *options, CHECKOUT)
    (tree / "doubles").mkdir()
    for name, script in BUILD_DOUBLES.items():
        (tree / "doubles" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tree / "doubles" / name).chmod(0o755)
    experiment(tree, "bare", "rootful", "rootless")
    ext4.make(folder / "card.img", "installed", 1 << 30, tree)
    return folder / "card.img"


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full-board")
    with running_board(folder, profile="full", card=card_with_rtcbench(folder)) as running:
        mounted = running.run("mkdir -p /mnt && mount LABEL=installed /mnt")
        assert mounted.returncode == 0, mounted.stderr
        yield running


def grants(run):
    """For each valid scenario: its policy, its user on the board, and whether it had a user namespace."""
    valid = {each["name"]: each["instances"][0] for each in run["scenarios"] if each["verdict"] == "valid"}
    keys = ("policy", "host_uid", "user_namespace")
    return {name: tuple(instance["granted"][key] for key in keys) for name, instance in valid.items()}


def test_over_ssh_a_user_is_told_to_name_a_folder(board, tmp_path):
    target = target_file(tmp_path, ssh=board.ssh(user="rt"))
    arguments = ("run", experiment(tmp_path, "bare"), "--target", target, "--out", tmp_path / "run")
    assert "name a `folder` in the target file" in rtcbench(*arguments, expect=3).stderr


def test_over_ssh_a_users_job_outlives_its_login_and_only_rootful_is_refused(board, tmp_path):
    with NetworkCable(board.ssh_port) as cable:
        target = target_file(tmp_path, ssh=board.ssh(cable.port, "rt"), folder="/var/lib/rt/jobs")
        arguments = ("run", experiment(tmp_path, "bare", "rootful", "rootless"), "--target", target)
        with start_until("preparing scenario rootless", *arguments, "--out", tmp_path / "run") as process:
            cable.unplug()
            said = process.stderr.read()
    print(said)
    assert process.returncode == 3
    assert "the link is down" in said
    assert f"rootful is invalid: mode rootful needs root, but the agent runs as uid {RT_UID}" in said
    assert grants(record(tmp_path / "run")) == {
        "bare": ("fifo", RT_UID, False),
        "rootless": ("fifo", RT_UID, True),
    }
    assert column(tmp_path / "run/rootless/rootless-1.csv", "cpu") == [1] * JOBS
    assert board.run(LEFT_BEHIND, "rt").stdout == ""


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("root", {"bare": ("fifo", 0, False), "rootful": ("fifo", 0, False)}),
        ("rt", {"bare": ("fifo", RT_UID, False)}),
    ],
)
def test_the_local_target_runs_containers(board, user, expected):
    expected = expected | {"rootless": ("fifo", RT_UID, True)}
    command = "PATH=/mnt/doubles:$PATH PYTHONPATH=/mnt python3 -m rtcbench run /mnt/experiment.yaml"
    result = board.run(f"{command} --target local{''.join(f' --only {name}' for name in expected)}", user)
    print(result.stderr, result.stdout)
    assert result.returncode == 0
    run = json.loads(board.run("cat results/latest/run.json", user).stdout)
    assert grants(run) == expected
    rows = board.run("cat results/latest/rootless/rootless-1.csv", user).stdout.splitlines()
    assert len(rows) == 1 + JOBS
    assert board.run(LEFT_BEHIND, user).stdout == ""
