"""What `rtcbench image` and an image file refuse before anything is built, and what is baked in."""

import subprocess
import tarfile
from pathlib import Path

import pytest

from layer import metadata
from rtcbench.deploy import bake
from support.cli import CHECKOUT, RTCBENCH, rtcbench
from support.deployments import unit


@pytest.mark.parametrize(
    ("options", "image", "message"),
    [
        ("--keyring text", "", "go with --flight"),
        ("--flight --autologin", "", "no open login"),
        ("--flight --sign text", "", "ends in .raucb"),
        ("--boot text", "", "header of a BOOT.BIN"),
        ("--ssh-key text", "", "a public key"),
        ("--flight --keyring text", "", "no private key"),
        ("--out text", "", "did not write it"),
        ("--out /dev/null", "", "rtcbench flash"),
        ("", "append: a'b", "cannot carry a quote"),
        ("", "devices: {qemu: [-S]}", "the emulated board's"),
        ("", "applications: [lost.container]", "lost.container is not a file"),
        ("", "tenants: {payload: '--device a;b'}", "not a tenant's name and options"),
        ("", "tenants: {root: }", "not a tenant's name and options"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(options, image, message, tmp_path):
    (tmp_path / "text").write_text(text := "BEGIN CERTIFICATE AAAA PRIVATE KEY")
    (tmp_path / "image.yaml").write_text(image or "append: quiet")
    arguments = ["image", "--out", "card", "--image", "image.yaml", *options.split()]
    assert message in rtcbench(*arguments, cwd=tmp_path, expect=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["image.yaml", "text"]
    assert (tmp_path / "text").read_text() == text


def test_another_card_is_not_booted(tmp_path):
    (tmp_path / "other.wic").write_bytes(bytes(510) + b"\x55\xaa")
    assert "deploy folder" in rtcbench("shell", "--image", tmp_path / "other.wic", expect=2).stderr
    assert "give --image a card" in rtcbench("shell", "--u-boot", expect=2).stderr


def baked(work, version, **variables):
    """What the class installs for the example's recipe. The image comes from a recipe of its own."""
    path = unit(work / "sources", version=version)
    path.write_text(path.read_text().replace("Tenant=payload\n", ""))
    (work / "deploy").mkdir()
    path.with_suffix(".tar").rename(work / "deploy/loop-latest-oci.tar")
    given = {
        "BPN": "loop",
        "S": str(path.parent),
        "PYTHON": RTCBENCH[0],
        "RTCONTAINERS_IMAGES": "loop:latest",
    }
    data = metadata.parse(
        metadata.LAYER / "classes-recipe/rtcontainers_application.bbclass", work, **given, **variables
    )
    assert data.getVarFlag("do_install", "depends").split() == ["loop:do_image_complete"]
    metadata.run(data, "do_install", PYTHONPATH=str(CHECKOUT / "bench"))
    return Path(data.getVar("D"), bake.FOLDER)


def test_the_class_bakes_a_unit_for_its_tenant_and_a_newer_archive_differs(tmp_path):
    tenants = {"RTCONTAINERS_TENANTS": "fsw --device can0@500000; guest"}
    first, newer = (baked(tmp_path / str(version), version, **tenants) for version in (1, 2))
    assert (first / "tenants").read_text() == "fsw --device can0@500000\nguest\n"
    with tarfile.open(first / "update") as update:
        digest = update.extractfile("manifest").readline().split()[0].decode()
        assert update.extractfile(f"blobs/{digest}").read().split()[2] == b"fsw"
    assert len({(each / "digest").read_text() for each in (first, newer)}) == 2
    with pytest.raises(subprocess.CalledProcessError):
        baked(tmp_path / "bad", 1, RTCONTAINERS_TENANTS="fsw $(false)")
