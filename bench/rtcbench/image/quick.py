"""Assemble the quick image.

Debian's root file system is built once. All that is ours travels in the initramfs, which copies it over the
root at boot, so that a change to the layer or the monitor costs a second and a few megabytes.
"""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rtcbench import tools
from rtcbench.image import cache, debian, ext4, monitor
from rtcbench.image.spec import ImageSpec
from rtcbench.resources import LAYER_FILES

Profile = Literal["fast", "full"]

_FILES = Path(__file__).with_name("files")
_MONITOR = "usr/bin/rt-monitor"
_ARCHIVE = "usr/share/rtcontainers/rt-monitor-oci.tar"
_COMMON_ARGUMENTS = "console=ttyPS0 quiet loglevel=1 panic=-1"
# Fixed addresses let QEMU reuse the code it has translated, from one process to the next.
# The stack offset is off as in the layer: docs/emulation.md shows what it does to p99.
_FAST_ARGUMENTS = (
    "norandmaps nokaslr mitigations=off audit=0 randomize_kstack_offset=off systemd.unit=rtcbench.target"
)
# Units that rebuild caches on a first boot, wake on a timer or load modules, and that nothing here needs.
_MASKED = (
    *("ldconfig.service", "systemd-hwdb-update.service", "systemd-journal-catalog-update.service"),
    *("systemd-firstboot.service", "systemd-tmpfiles-clean.timer"),
    *("getty-static.service", "getty@tty1.service"),
    *("modprobe@.service", "systemd-binfmt.service"),
)
_ENABLED = ("rtcbench-job.service",)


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


def build(
    spec: ImageSpec, profile: Profile, announce: Callable[[str], None], flavour: str = "rt"
) -> QuickImage:
    """The image for this profile, building whatever the cache lacks."""
    tools.require("aarch64-linux-gnu-gcc", "cpio")
    base = debian.base(spec.packages, announce, flavour)
    programs = monitor.installed(cross=True)
    trees = [programs, LAYER_FILES / "rootfs", _FILES / "rootfs", _FILES / profile]
    shipped = (LAYER_FILES / "cmdline").read_text().strip()
    cmdline = f"{_COMMON_ARGUMENTS} {_FAST_ARGUMENTS if profile == 'fast' else shipped} {spec.append}".strip()
    kernel = spec.kernel or base.kernel
    inputs = [Path(__file__), _FILES / "init", *trees, spec.overlay or "", spec.kernel or ""]
    digest = cache.digest(base.root.parent.name, json.dumps(base.packages), cmdline, *inputs)

    def assemble(folder: Path) -> None:
        staging = folder / "staging"
        shutil.copytree(base.early, staging, ignore=shutil.ignore_patterns("*.ko") if spec.kernel else None)
        _install(_FILES / "init", staging / "init", 0o755)
        _fill_overlay(staging / "overlay", trees, spec.overlay)
        (staging / "digest").write_text(digest)
        _pack(staging, folder / "initramfs.cpio")
        shutil.rmtree(staging)

    initramfs = cache.cached("initramfs", digest, assemble) / "initramfs.cpio"
    packages = base.packages | monitor.compiler_version(cross=True)
    return QuickImage(kernel, initramfs, base.root, cmdline, f"sha256:{digest}", packages)


def _fill_overlay(root: Path, trees: list[Path], users_tree: Path | None) -> None:
    for tree in trees:
        for path in (path for path in tree.rglob("*") if not path.is_dir()):
            # Git keeps only the execute bit; the rest of a mode is the umask of whoever cloned.
            _install(path, root / path.relative_to(tree), 0o755 if path.lstat().st_mode & 0o100 else 0o644)
    (root / "usr/bin/rt-confine").chmod(0o4755)
    units = root / "etc/systemd/system"
    for unit in _MASKED:
        (units / unit).symlink_to(os.devnull)
    (units / "multi-user.target.wants").mkdir(exist_ok=True)
    for unit in _ENABLED:
        (units / "multi-user.target.wants" / unit).symlink_to(f"../{unit}")
    if users_tree:
        for path in (path for path in users_tree.rglob("*") if path.is_symlink() or path.is_file()):
            _install(path, root / path.relative_to(users_tree), path.lstat().st_mode & 0o7777)
    # Last, so that a monitor in the user's overlay is the one in the containers too.
    (root / _ARCHIVE).parent.mkdir(parents=True, exist_ok=True)
    (root / _ARCHIVE).write_bytes(monitor.oci_archive(root / _MONITOR, "arm64"))
    (root / _ARCHIVE).chmod(0o644)


def _install(source: Path, destination: Path, mode: int) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    shutil.copyfile(source, destination, follow_symlinks=False)
    if not destination.is_symlink():
        destination.chmod(mode)


def _pack(staging: Path, archive: Path) -> None:
    paths = sorted(staging.rglob("*"))
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o755)
        os.utime(path, (ext4.EPOCH, ext4.EPOCH), follow_symlinks=False)
    names = "".join(f"{path.relative_to(staging)}\0" for path in paths)
    tools.run("cpio", "-o0", "-Hnewc", "-R0:0", "--reproducible", "-O", archive, cwd=staging, stdin=names)
