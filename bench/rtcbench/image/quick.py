"""Assemble the quick image.

Debian's root file system is built once. All that is ours travels in the initramfs, which copies it over the
root at boot, so that a change to the layer or the monitor costs a second and a few megabytes.
"""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rtcbench import tools
from rtcbench.errors import InputError
from rtcbench.image import cache, debian, monitor, overlay
from rtcbench.image.spec import NO_DEVICES, Devices, ImageSpec
from rtcbench.resources import LAYER_FILES

Profile = Literal["fast", "full"]

COMMON_ARGUMENTS = "console=ttyPS0 quiet loglevel=1 panic=-1"
# Fixed addresses let QEMU reuse the code it has translated, from one process to the next.
# The stack offset is off as in the layer: docs/emulation.md shows what it does to p99.
_FAST_ARGUMENTS = (
    "norandmaps nokaslr mitigations=off audit=0 randomize_kstack_offset=off systemd.unit=rtcbench.target"
)


@dataclass(frozen=True)
class QuickImage:
    """All that QEMU needs to boot."""

    kernel: Path
    initramfs: Path
    root: Path
    cmdline: str
    digest: str
    packages: dict[str, str]
    persists: bool = False  # what is written to `root`
    devices: Devices = NO_DEVICES


def build(
    spec: ImageSpec, profile: Profile, announce: Callable[[str], None], flavour: str = "rt"
) -> QuickImage:
    """The image for this profile, building whatever the cache lacks."""
    tools.require("aarch64-linux-gnu-gcc", "cpio")
    if profile == "fast" and (spec.applications or spec.tenants):
        raise InputError("an image's applications and tenants need user sessions, so give `profile: full`")
    base = debian.base(spec.packages, announce, flavour)
    shipped = (LAYER_FILES / "cmdline").read_text().strip()
    cmdline = f"{COMMON_ARGUMENTS} {_FAST_ARGUMENTS if profile == 'fast' else shipped} {spec.append}".strip()
    kernel = spec.kernel or base.kernel
    inputs = [
        Path(__file__),
        Path(overlay.__file__),
        overlay.FILES / "init",
        spec.overlay or "",
        spec.kernel or "",
    ]
    inputs += [*spec.devices.qemu, spec.devices.nodes or ""]

    def assemble(folder: Path) -> None:
        staging = folder / "staging"
        shutil.copytree(base.early, staging, ignore=shutil.ignore_patterns("*.ko") if spec.kernel else None)
        overlay.install(overlay.FILES / "init", staging / "init", 0o755)
        overlay.fill(staging / "overlay", trees, spec.overlay)
        (staging / "digest").write_text(digest)
        overlay.pack(staging, folder / "initramfs.cpio")
        shutil.rmtree(staging)

    with tempfile.TemporaryDirectory(prefix="rtcbench-") as scratch:
        overlay.bake(spec, baked := Path(scratch, "baked"))
        trees = [*overlay.trees(profile), baked]
        digest = cache.digest(base.root.parent.name, json.dumps(base.packages), cmdline, *trees, *inputs)
        initramfs = cache.cached("initramfs", digest, assemble) / "initramfs.cpio"
    packages = base.packages | monitor.compiler_version(cross=True)
    return QuickImage(
        kernel, initramfs, base.root, cmdline, f"sha256:{digest}", packages, devices=spec.devices
    )
