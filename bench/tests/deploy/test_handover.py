"""rt-handover.h between real processes on this machine. Its clock is noisy, so nothing here is timed."""

import contextlib
import re
import subprocess

import pytest

from rtcbench.image import monitor
from support.board import wait_for


@pytest.fixture
def versions(tmp_path):
    programs = monitor.installed(cross=False) / "usr/bin"

    def start(*arguments):
        command = [programs / "rt-loop", "--period=5ms", *arguments]
        process = subprocess.Popen(command, env={"RT_HANDOVER": tmp_path}, text=True, stdout=-1, stderr=-2)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    def steer(verb):
        done = subprocess.run([programs / "rt-handover", verb, tmp_path], capture_output=True, text=True)
        return done.returncode, done.stdout.strip()

    with contextlib.ExitStack() as stack:
        yield start, steer


def jobs(line):
    return int(re.search(r": (\d+) jobs", line)[1])


def test_each_version_goes_on_from_the_count_of_the_last(versions):
    start, steer = versions
    old = start()
    assert jobs(old.stdout.readline()) == 1
    for _ in range(5):
        assert steer("invite-lenient") == (0, "")
        first = (new := start()).stdout.readline()
        assert steer("commit") == (0, "")
        last = old.stdout.read()
        assert (old.wait(), "state whole" in last, jobs(first)) == (0, True, jobs(last) + 1)
        old = new


def test_a_version_that_was_not_invited_does_not_start(versions):
    start, steer = versions
    start().stdout.readline()
    assert "busy" in start().communicate()[0]
    assert steer("commit") == (1, "the new version has not taken over")


@pytest.mark.parametrize(
    ("how", "cause"),
    [("layout", "refused"), ("refuse", "refused"), ("crash", "ended|unfinished"), ("hang", "unfinished")],
)
def test_after_a_failure_the_old_version_runs_on_and_can_hand_over_again(versions, how, cause):
    start, steer = versions
    (old := start()).stdout.readline()
    steer("invite-lenient")
    bad = start(f"--fail={how}")
    assert re.search(cause, wait_for(lambda: (state := steer("state"))[0] and state[1]))
    assert steer("commit")[0] == 1
    bad.kill()
    bad.wait()
    wait_for(lambda: not steer("invite-lenient")[0])
    first = start().stdout.readline()
    assert steer("commit") == (0, "")
    assert jobs(first) == jobs(old.stdout.read()) + 1
