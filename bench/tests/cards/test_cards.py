"""Whole cards, read with other tools and booted. `make cards-check` runs this."""

import filecmp
import hashlib
import json
import os
import re
import subprocess

import pytest

from support.cli import rtcbench
from support.deployments import QUICKER

pytestmark = [pytest.mark.boot, pytest.mark.long]

FIRMWARE = bytes(32) + b"\x66\x55\x99\xaaXNLX a test double of a BOOT.BIN"
LOG_IN = """
systemctl start ssh; ssh -i key -o StrictHostKeyChecking=no -o LogLevel=error rt@127.0.0.1 'id -un; ulimit -r'
find /usr/lib/modules | grep -Ec '/(phy-zynqmp|dp83867|macb|gpio-zynq).ko'
systemctl is-active systemd-networkd; systemctl --failed --no-legend; exit 7
"""


def partitions(card):
    table = json.loads(subprocess.check_output(["/sbin/sfdisk", "--json", card]))["partitiontable"]
    return [(each["type"], each["size"] >> 11) for each in table["partitions"]]


def p50_and_p99(card, out):
    rtcbench("run", "containers", "--image", card, "--out", out)
    series = json.loads(rtcbench("summary", out, "--json").stdout)["series"]
    assert all(each["valid"] for each in series)
    with card.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    assert json.loads((out / "run.json").read_text())["environment"]["image_digest"] == f"sha256:{digest}"
    alone = [each for each in series if each["scenario"] in ("bare", "rootful", "rootless")]
    return [each[key] for each in alone if each["metric"] == "wakeup" for key in ("p50_us", "p99_us")]


def test_a_bench_card_has_the_boards_files_and_lets_its_key_in_through_u_boot(tmp_path):
    (tmp_path / "BOOT.BIN").write_bytes(FIRMWARE)
    (tmp_path / "image.yaml").write_text(QUICKER)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    options = ["--boot", "BOOT.BIN", "--ssh-key", "key.pub", "--image", "image.yaml"]
    assert "warning" not in rtcbench("image", "--out", "card", *options, cwd=tmp_path).stderr
    assert partitions(tmp_path / "card") == [("c", 256), ("83", 3200)]
    (tmp_path / "boot").mkdir()
    subprocess.run(["mcopy", "-i", "card@@4M", "::*", "boot"], cwd=tmp_path, check=True)
    assert (tmp_path / "boot/BOOT.BIN").read_bytes() == FIRMWARE
    assert b"ZynqMP ZCU102 Rev1.0" in (tmp_path / "boot/system.dtb").read_bytes()
    shell = ["shell", "--image", "card", "--u-boot", "--copy", "key", "--", LOG_IN]
    assert rtcbench(*shell, cwd=tmp_path, expect=7).stdout.split() == ["rt", "99", "4", "active"]


def test_the_flight_configuration_wakes_a_task_as_the_bench_card_does(tmp_path):
    assert "no boot firmware" in rtcbench("image", "--out", tmp_path / "bench").stderr
    rtcbench("shell", "--image", tmp_path / "bench", "--", "sh", "-c", "exit 7", expect=7)
    rtcbench("image", "--out", tmp_path / "flight", "--flight", "--with-tools")
    bench, flight = (p50_and_p99(tmp_path / name, tmp_path / f"{name}-run") for name in ("bench", "flight"))
    print(bench, flight)
    assert flight == pytest.approx(bench, rel=0.02)


def test_the_same_packages_give_the_same_flight_card(tmp_path):
    rtcbench("image", "--flight", "--out", tmp_path / "first")
    elsewhere = {"RTCBENCH_CACHE": str(tmp_path / "cache"), "TZ": "Asia/Tokyo"}
    rtcbench("image", "--flight", "--out", tmp_path / "second", env=os.environ | elsewhere, umask=0o077)
    listed = [json.loads((tmp_path / f"{name}.cdx.json").read_text()) for name in ("first", "second")]
    assert listed[0] == listed[1], "Debian has changed since the cache was filled, or a file differs"
    assert filecmp.cmp(tmp_path / "first", tmp_path / "second", shallow=False)
    assert partitions(tmp_path / "first") == [("c", 256), ("83", 1024), ("83", 1024), ("83", 1024)]
    names = {each["name"] for each in listed[0]["components"]}
    assert {"podman", "rauc", "/boot/Image", "/usr/bin/rt-admitd"} <= names
    assert not [name for name in names if re.fullmatch("python.*|stress.*|openssh-server|login", name)]
    assert "--with-tools" in rtcbench("run", "containers", "--image", tmp_path / "first", expect=2).stderr
