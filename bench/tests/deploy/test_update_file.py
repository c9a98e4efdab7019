"""What `rtcbench deploy` makes of units, before any target is reached."""

import hashlib
import subprocess
import tarfile

import pytest

from support.cli import rtcbench
from support.deployments import unit, update_file


def content(update):
    """The set's files by their paths, with None for one that the update leaves to the target."""
    with tarfile.open(update) as archive:
        members = {each.name: archive.extractfile(each).read() for each in archive}
    found = {}
    for digest, path in map(str.split, members["manifest"].decode().splitlines()):
        found[path] = members.get(f"blobs/{digest}")
        assert found[path] is None or hashlib.sha256(found[path]).hexdigest() == digest
    return found


def quadlet(update):
    (text,) = (text.decode() for path, text in content(update).items() if path.endswith(".container"))
    return text.splitlines()


def test_the_same_units_give_the_same_bytes_and_a_base_leaves_out_what_it_has(tmp_path):
    path = unit(tmp_path / "a")
    first, again = (update_file(tmp_path / name, path) for name in ("first", "again"))
    assert first.read_bytes() == again.read_bytes()
    name, _, *rest, _ = content(first)["units"].decode().split()
    assert (name, rest) == ("loop", ["payload", "handover", "300", "1", "200000"])
    path.write_text(path.read_text().replace("4096", "8192"))
    thin = content(update_file(tmp_path / "thin", path, "--base", first))
    assert [path.partition("/")[0] for path, text in thin.items() if text] == ["units", "quadlet"]
    assert thin["units"] != content(first)["units"]


def test_it_says_what_the_file_holds_and_when_that_is_nothing_new(tmp_path):
    path = unit(tmp_path / "a")
    said = rtcbench("deploy", path, "--out", tmp_path / "first").stdout
    assert "loop: as payload, with 20% of CPU 1, Update=handover. The file has its unit" in said
    assert said.endswith("bytes, not signed\n")
    assert (
        "THE SAME"
        in rtcbench("deploy", path, "--out", tmp_path / "stale", "--base", tmp_path / "first").stdout
    )


@pytest.mark.parametrize(
    ("options", "command"),
    [
        ({}, "--period 1ms --budget 200us --cpu 1 -- /rt-loop --state 4096"),
        ({"budget": ""}, '-- "/rt-loop"'),
        ({"budget": "", "lines": "Exec=--state '64'"}, "-- \"/rt-loop\" --state '64'"),
    ],
)
def test_a_unit_that_restarts_waits_for_its_turn(tmp_path, options, command):
    lines = quadlet(update_file(tmp_path / "update", unit(tmp_path, update="restart", **options)))
    assert [line for line in lines if line.startswith(("Exec=", "Entrypoint=", "Volume=/usr"))] == [
        "Volume=/usr/bin/rt-admit:/usr/bin/rt-admit:ro",
        "Entrypoint=/usr/bin/rt-admit",
        f"Exec=--turn=/run/rt-handover {command}",
    ]


def test_a_file_beside_the_unit_goes_with_it_and_is_part_of_its_version(tmp_path):
    path, services = unit(tmp_path, lines="EnvironmentFile=gains.env"), set()
    for gain in (b"GAIN=1\n", b"GAIN=2\n"):
        (tmp_path / "gains.env").write_bytes(gain)
        found = content(update_file(tmp_path / "update", path))
        (name,) = (path.rpartition("/")[2] for path, text in found.items() if text == gain)
        assert f"EnvironmentFile=./{name}" in quadlet(tmp_path / "update")
        services.add(found["units"].split()[1])
    assert len(services) == 2


def test_ssh_keygen_accepts_the_signature(tmp_path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    update = update_file(tmp_path / "update", unit(tmp_path), "--sign", tmp_path / "key")
    check = f"tar -xf {update} && ssh-keygen -Y check-novalidate -n rt-update -s manifest.sig <manifest"
    assert subprocess.run(check, shell=True, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "status", "cause"),
    [
        ("200us", "460us", 1, "CPU 1 would have to give 92%"),
        (" --cpu 1", "", 2, "give rt-admit a --cpu"),
        ("200us", "200", 2, "not a number with a unit"),
        ("200us", "2ms", 2, "up to the deadline"),
        ("Tenant=payload", "Tenant=../root", 2, "tenant"),
        ("X-RtContainers", "X-RtContainer", 2, "Did you mean"),
        ("Tenant=", "Tennant=", 2, "unknown key"),
        ("Network=none", "PublishPort=80:80", 2, "needs Update=stop"),
        ("Network=none", "Network=other.container", 2, "ties it to one version"),
        ("Network=none", "Volume=./absent:/data", 2, "only a file of up to 16 MiB"),
    ],
)
def test_what_cannot_be_deployed_is_named(tmp_path, old, new, status, cause):
    path = unit(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    done = rtcbench("deploy", path, "--out", tmp_path / "update", expect=status)
    assert cause in done.stdout + done.stderr
    assert not (tmp_path / "update").exists()


def test_no_file_of_the_users_is_overwritten(tmp_path):
    path = unit(tmp_path)
    before = path.read_bytes()
    assert "no update that rtcbench wrote" in rtcbench("deploy", path, "--out", path, expect=2).stderr
    assert "left as it is" in rtcbench("shell", "--ssh", path, expect=2).stderr
    assert path.read_bytes() == before
    (tmp_path / "loop.tar").unlink()
    assert "as loop.tar beside it" in rtcbench("deploy", path, expect=2).stderr
