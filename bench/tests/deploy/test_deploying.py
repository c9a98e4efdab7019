"""Deploying and updating in the guest. `make deploy-check` runs this."""

import contextlib
import io
import json
import random
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pexpect
import pytest

from program.test_program_example import commands, copied, shell
from support.board import make_key, wait_for
from support.cables import NetworkCable
from support.cli import RTCBENCH, rtcbench
from support.deployments import QUICKER, unit, update_file
from support.programs import pack

pytestmark = [pytest.mark.boot, pytest.mark.long]


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """The status and the output of each step of steps.sh, which takes two boots."""
    folder = tmp_path_factory.mktemp("steps")
    (sent := folder / "sent").mkdir()
    (folder / "image.yaml").write_text(QUICKER)
    (sent / "allowed_signers").write_text(f"ground {make_key(folder / 'key')}")
    make_key(folder / "other-key")
    beat = {
        "name": "beat",
        "update": "restart",
        "tenant": "beat",
        "budget": "100us",
        "lines": "Volume=data:/data",
    }
    one, two = (
        [unit(folder / f"v{n}", version=n), unit(folder / f"v{n}", version=n, **beat)] for n in (1, 2)
    )
    trusted = unit(folder, "trusted", update="restart", tenant="rt", budget="")
    crashing = unit(folder / "bad", arguments="--state 4096 --fail crash")
    for name, arguments in {
        "v1": one,
        "v2": two,
        "bad": [one[1], crashing],
        "big": [two[0], unit(folder / "big", **beat | {"budget": "200us"})],
        "less": [two[0]],
        "misspelt": [two[0], unit(folder / "misspelt", **beat | {"lines": "Netwrk=none"})],
        "other": [two[0], trusted, "--prune", "--sign", folder / "key"],
        "forged": [*two, "--sign", folder / "other-key"],
    }.items():
        update_file(sent / name, *arguments)
    with tarfile.open(sent / "v2") as whole, tarfile.open(sent / "swapped", "w:gz") as swapped:
        for member in whole:  # the checksum of gzip is right, and a digest is not
            swapped.addfile(
                member,
                whole.extractfile(member) if member.name == "manifest" else io.BytesIO(bytes(member.size)),
            )
    damaged = bytearray((sent / "v2").read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (sent / "flipped").write_bytes(damaged)
    shutil.copy(Path(__file__).with_name("steps.sh"), sent)
    board = ["--image", folder / "image.yaml", "--disk", folder / "card", "--copy", sent]
    said = "".join(
        rtcbench("shell", *board, "--", f"cd sent; sh steps.sh {n}").stdout for n in ("first", "second")
    )
    print(said)
    return {
        name: (int(status), text)
        for name, text, status in re.findall(r"(?ms)^== (.*?)\n(.*?)^= (\d+)$", said)
    }


def running(step):
    return sorted(re.findall(r"(?m)^(\w+): running(?: with (\d+)% of CPU 1)?, as \w+, in (\S+)", step[1]))


def test_a_set_runs_with_its_reservations_and_deploying_it_again_changes_nothing(steps):
    assert (steps["check"][0], steps["nothing yet"]) == (0, (0, "nothing is deployed\n"))
    assert [each[:2] for each in running(steps["v1"])] == [("beat", "10"), ("loop", "20")]
    assert steps["again"][1].count("stays as it is") == 2
    assert steps["books"] == steps["books again"]
    assert "reserved=30% left=40% kept=20%" in steps["books"][1]


def test_an_update_hands_over_and_a_tenant_that_never_stops_asking_gets_nothing(steps):
    assert steps["v2"][0] == 0
    assert not {*running(steps["v2"])} & {*running(steps["v1"])}
    assert len(re.findall(r"first job: \d{3,} jobs", steps["said"][1])) == 1
    tries, grants = map(int, steps["greedy"][1].split())
    assert (tries > 200, grants) == (True, 0)
    assert running(steps["after a crash"]) == running(steps["v2"])


@pytest.mark.parametrize(
    ("step", "status", "cause"),
    [
        ("flipped", 2, "is damaged"),
        ("swapped", 2, "has another digest"),
        ("big", 1, "does not fit"),
        ("less", 2, "the set lacks beat"),
        ("misspelt", 2, "Netwrk"),
        ("bad", 1, "the old set stays"),
        ("unsigned", 2, "is not signed"),
        ("forged", 2, "not signed by a key"),
    ],
)
def test_an_update_that_is_refused_or_fails_leaves_the_old_set(steps, step, status, cause):
    assert (steps[step][0], cause in steps[step][1]) == (status, True)
    assert running(steps[f"after {step}"]) == running(steps["v1" if step in ("flipped", "swapped") else "v2"])


def test_a_signed_update_adds_and_removes_units_and_can_be_rolled_back(steps):
    assert [each[0] for each in running(steps["other"])] == ["loop", "trusted"]
    assert running(steps["rollback"]) == running(steps["v2"])


def test_damaged_storage_is_rebuilt_at_boot_and_volumes_stay(steps):
    assert running(steps["rebooted"]) == running(steps["v2"])
    assert "rebuilding the container storage of beat" in steps["boot's log"][1]
    assert (steps["volume"], steps["version"]) == ((0, "telemetry\n"), (0, "2\n"))


@contextlib.contextmanager
def board_over_ssh(folder, *options):
    command = [*RTCBENCH, "shell", *options, "--ssh", folder / "board.yaml", "--", "sleep 9999"]
    with subprocess.Popen(command) as board:
        try:
            wait_for((folder / "board.yaml").exists)
            status = [*RTCBENCH, "deploy", "--status", "--target", folder / "board.yaml"]
            wait_for(lambda: not subprocess.run(status, capture_output=True).returncode, 600)
            yield json.loads((folder / "board.yaml").read_text())
        finally:
            board.terminate()


def test_the_worked_example_over_ssh(tmp_path):
    example, options = copied(tmp_path), ["--image", tmp_path / "image.yaml", "--disk", tmp_path / "card"]
    (tmp_path / "image.yaml").write_text(QUICKER)
    (base := tmp_path / "base").mkdir()
    (base / "tables").write_bytes(random.Random(1).randbytes(600_000))

    def build(version):
        """With a layer that never changes under the executable's."""
        shell(f"make VERSION={version}", example)
        pack([base, example / "build"], example / "pointing.tar", tag=f"v{version}")
        shutil.rmtree(example / "pointing.layout")

    with board_over_ssh(tmp_path, *options) as target, NetworkCable(target["ssh"]["port"]) as cable:
        (script,) = commands("Start it at boot")
        assert len(script.splitlines()) == 2
        shell(script.replace("ssh://root@zcu102", str(tmp_path / "board.yaml")), example)
        target["ssh"]["port"] = cable.port
        (tmp_path / "cabled.yaml").write_text(json.dumps(target | {"reconnect_timeout": "1ms"}))
        deploy = ["deploy", example / "pointing.container", "--target", tmp_path / "cabled.yaml"]

        build(2)
        with subprocess.Popen([*RTCBENCH, *deploy]) as cut:
            wait_for(lambda: cable.carried > 850_000)
            cut.kill()
            cable.unplug()
        print(resumed := rtcbench(*deploy))
        whole, there = (int(n.replace(",", "")) for n in re.findall(r"[\d,]{5,}", resumed.stderr))
        assert whole / 4 < there < whole

        build(3)
        planned, before = rtcbench(*deploy, "--dry-run"), cable.carried
        print(planned, thin := rtcbench(*deploy), cable.carried - before)
        with tarfile.open(example / "pointing.tar") as image:
            _, layer_bytes = sorted((each.size for each in image), reverse=True)[:2]
        sent_bytes = int(re.search(r"sending ([\d,]+)", thin.stderr)[1].replace(",", ""))
        print(f"sent {sent_bytes:,} bytes for a layer of {layer_bytes:,}")
        assert sent_bytes < layer_bytes + 5000
        assert "hands over" in planned.stdout
    rebooted = rtcbench("deploy", "--status", *options)
    assert running((0, rebooted.stdout)) == running((0, thin.stdout)) != []


def test_the_prompt_takes_commands_and_exit_switches_the_board_off():
    with pexpect.spawn(RTCBENCH[0], [*RTCBENCH[1:], "shell", "--profile", "fast"], timeout=200) as board:
        board.expect("# $")
        board.sendline("sleep 999")
        board.expect("999\r")
        board.sendintr()
        board.expect("# $")
        board.sendline("echo $((6 * 7)) $(uname -m); exit")
        board.expect("42 aarch64")
        board.expect(pexpect.EOF)
    assert board.exitstatus == 0
