"""What rt-admit and rt-tenant make of their arguments and of a service's answers. Nothing here boots."""

import os
import shlex
import shutil
import socket
import subprocess
import tempfile

import pytest

from rtcbench.image import monitor
from rtcbench.resources import LAYER_FILES

NOBODY = 65534


@pytest.fixture(scope="module")
def client():
    return monitor.installed(cross=False) / "usr/bin/rt-admit"


@pytest.fixture(scope="module")
def rt_tenant():
    """Never as root, which would change this machine. So it is copied to where another user can read it."""
    user = {} if os.getuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(LAYER_FILES / "rootfs/usr", folder, dirs_exist_ok=True)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        yield lambda arguments: subprocess.run(
            ["sh", f"{folder}/bin/rt-tenant", *shlex.split(arguments)],
            cwd="/",
            capture_output=True,
            text=True,
            **user,
        )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "Usage"),
        ("add", "name a tenant"),
        ("add Alice", "cannot name a tenant"),
        ("add 'a\nb'", "cannot name a tenant"),
        ("remove ../root", "cannot name a tenant"),
        ("add a --allowance 30", "such as 30%"),
        ("add a --allowance -5%", "such as 30%"),
        ("add a --allowance 12,5%", "such as 30%"),
        ("add a --allowance", "such as 30%"),
        ("add a --memory 256", "such as 256M"),
        ("add a --memory 8M", "below 64M"),
        ("add a --processes 010", "not a number from 64"),
        ("add a --cpus 3-1", "not a rising range"),
        ("add a --priority 9", "no option '--priority'"),
        ("add a --pause 200", "such as 200us"),
        ("add a --background 0%", "such as 5%"),
        ("run a", "name a command"),
        ("cpus 64", "from 0 to 63"),
        ("cpus '1 2'", "not a list of CPUs"),
        ("add a-1 --allowance=12.5% --memory 1GiB --processes=64 --cpus 1,2-3", "only root"),
        ("cpus none", "only root"),
    ],
)
def test_rt_tenant_names_what_is_wrong(rt_tenant, arguments, cause):
    done = rt_tenant(arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize("arguments", ["--help", "add --help"])
def test_rt_tenant_has_help(rt_tenant, arguments):
    done = rt_tenant(arguments)
    assert (done.returncode, done.stdout[:6]) == (0, "Usage:")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--period 1ms -- true", "both a budget and a period"),
        ("--period 1000 --budget 200us -- true", "with a unit"),
        ("--period 1ms --budget 2ms -- true", "longer than the period"),
        ("--period 1ms --budget 300us --deadline 200us -- true", "longer than the deadline"),
        ("--period 1ms --budget 49us -- true", "50us"),
        ("--period 2s --budget 1ms -- true", "from 100us to 1s"),
        ("--period 1ms --budget 200us --cpu 64 -- true", "from 0 to 63"),
        ("--period 1ms --budget 200us", "name a program"),
        ("--thread a=1ms -- true", "both a budget and a period"),
        ("--thread a=2ms/1ms -- true", "longer than the period"),
        ("--thread 1ms/2ms -- true", "is not NAME=BUDGET/PERIOD"),
        ("--thread a=1ms/2ms --thread a=1ms/3ms -- true", "for the second time"),
        ("--list true", "runs no program"),
    ],
)
def test_rt_admit_names_what_is_wrong(client, arguments, cause, tmp_path):
    command = [client, "--socket=none", *arguments.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("answers", "status", "output"),
    [
        (["again moved.", "", "granted cpu=1"], 0, "ran\n"),
        (["refused nothing is left."], 75, ""),
        (["invalid a key is unknown."], 69, ""),
    ],
)
def test_the_program_runs_only_on_a_grant(client, answers, status, output, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = [client, "--socket=double", "--period=1ms", "--budget=0.2ms", "--", "echo", "ran"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as double:
        double.settimeout(30)
        double.bind("double")
        double.listen()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for answer in answers:
                with double.accept()[0] as connection:
                    assert (
                        connection.recv(999)
                        == b"reserve budget_ns=200000 deadline_ns=1000000 period_ns=1000000"
                    )
                    connection.sendall(answer.encode())
            assert (process.communicate()[0], process.wait()) == (output, status)
