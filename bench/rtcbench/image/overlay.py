"""What is laid over Debian's files: our programs, the layer's files, and the image file's additions."""

import os
import shutil
import sys
from pathlib import Path

from rtcbench import tools
from rtcbench.errors import EXIT_BAD_INPUT, InputError
from rtcbench.image import ext4, monitor
from rtcbench.image.spec import ImageSpec
from rtcbench.resources import LAYER_FILES

FILES = Path(__file__).with_name("files")
MONITOR = "usr/bin/rt-monitor"
ARCHIVE = "usr/share/rtcontainers/rt-monitor-oci.tar"
# Units that rebuild caches on a first boot, wake on a timer or load modules, and that nothing here needs.
_MASKED = (
    *("ldconfig.service", "systemd-hwdb-update.service", "systemd-journal-catalog-update.service"),
    *("systemd-firstboot.service", "systemd-tmpfiles-clean.timer"),
    *("getty-static.service", "getty@tty1.service"),
    *("modprobe@.service", "systemd-binfmt.service"),
)
_ENABLED = ("rtcbench-job.service",)


def trees(profile: str) -> list[Path]:
    return [monitor.installed(cross=True), LAYER_FILES / "rootfs", FILES / "rootfs", FILES / profile]


def bake(spec: ImageSpec, tree: Path) -> None:
    """Fill a new folder with the applications and tenants, by the program that BitBake's class runs too."""
    tree.mkdir()
    if spec.applications or spec.tenants:
        tenants = [f"--tenant={name} {options or ''}" for name, options in spec.tenants.items()]
        command = (
            sys.executable,
            "-m",
            "rtcbench.deploy.bake",
            str(tree),
            *map(str, spec.applications),
            *tenants,
        )
        if (done := tools.finished(*command, accept=(0, EXIT_BAD_INPUT))).returncode:
            raise InputError(done.stderr.strip())


def fill(root: Path, sources: list[Path], users_tree: Path | None) -> None:
    for tree in sources:
        for path in (path for path in tree.rglob("*") if not path.is_dir()):
            # Git keeps only the execute bit; the rest of a mode is the umask of whoever cloned.
            install(path, root / path.relative_to(tree), 0o755 if path.lstat().st_mode & 0o100 else 0o644)
    (root / "usr/bin/rt-confine").chmod(0o4755)
    units = root / "etc/systemd/system"
    for unit in _MASKED:
        (units / unit).symlink_to(os.devnull)
    (units / "multi-user.target.wants").mkdir(exist_ok=True)
    for unit in _ENABLED:
        (units / "multi-user.target.wants" / unit).symlink_to(f"../{unit}")
    if users_tree:
        for path in (path for path in users_tree.rglob("*") if path.is_symlink() or path.is_file()):
            install(path, root / path.relative_to(users_tree), path.lstat().st_mode & 0o7777)
    # Last, so that a monitor in the user's overlay is the one in the containers too.
    (root / ARCHIVE).parent.mkdir(parents=True, exist_ok=True)
    (root / ARCHIVE).write_bytes(monitor.oci_archive(root / MONITOR, "arm64"))
    (root / ARCHIVE).chmod(0o644)


def install(source: Path, destination: Path, mode: int) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    shutil.copyfile(source, destination, follow_symlinks=False)
    if not destination.is_symlink():
        destination.chmod(mode)


def pack(staging: Path, archive: Path) -> None:
    """As an initramfs."""
    paths = sorted(staging.rglob("*"))
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            path.chmod(0o755)
        os.utime(path, (ext4.EPOCH, ext4.EPOCH), follow_symlinks=False)
    names = "".join(f"{path.relative_to(staging)}\0" for path in paths)
    tools.run("cpio", "-o0", "-Hnewc", "-R0:0", "--reproducible", "-O", archive, cwd=staging, stdin=names)
