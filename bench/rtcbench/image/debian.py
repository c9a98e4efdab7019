"""The quick image's base: Debian's packages unpacked into a root file system, with no arm64 code run."""

import json
import lzma
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from rtcbench import tools
from rtcbench.errors import InputError
from rtcbench.image import cache, ext4

SUITE = "trixie"
PACKAGES = (
    *("base-files", "base-passwd", "bash", "busybox-static", "coreutils", "dash", "grep", "gzip", "kmod"),
    *("libc-bin", "login", "mount", "sed", "tar", "util-linux"),
    *("dbus", "dbus-user-session", "libpam-modules", "libpam-systemd", "systemd", "systemd-sysv", "udev"),
    *("catatonit", "crun", "nftables", "podman", "slirp4netns", "uidmap"),
    *("e2fsprogs", "openssh-server", "python3", "rt-tests", "rtla", "stress-ng", "trace-cmd"),
)
KERNELS = {"rt": "linux-image-rt-arm64", "stock": "linux-image-arm64"}
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_ROOT_BYTES = 2 << 30  # QEMU takes only a power of two for an SD card; the file is sparse
_BOOT_MODULES = ("sdhci-of-arasan", "crc32c_generic", "ext4", "overlay")
_KEPT_DRIVERS = ("block", "mmc", "net", "of", "phy", "pps", "ptp", "xen")
# Manuals, and the graphics stack that comes with stress-ng's GPU stressor, are half of the tree.
_DROPPED = (
    *("usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man", "usr/lib/linux-image-*"),
    *("usr/lib/*/libLLVM*", "usr/lib/*/libgallium*", "usr/lib/*/libz3*", "usr/lib/modules/*/kernel/sound"),
    *(
        "usr/lib/modules/*/kernel/drivers/net/wireless",
        "usr/lib/udev/hwdb.d",
        "var/cache/*",
        "var/log/*",
        "dev/*",
    ),
)


@dataclass(frozen=True)
class Base:
    """A built base. `early` holds busybox and the modules needed to reach the root file system."""

    root: Path
    kernel: Path
    early: Path
    packages: dict[str, str]


def base(extra_packages: Sequence[str], announce: Callable[[str], None], kernel: str = "rt") -> Base:
    """The cached base. It keeps the versions of the day it was built until it is deleted."""
    packages = sorted({*PACKAGES, KERNELS[kernel], *extra_packages})

    def build(folder: Path) -> None:
        announce(f"building the quick image from Debian {SUITE}'s packages (once, about a minute)")
        _build(folder, packages)

    folder = cache.cached("debian", cache.digest(*packages, Path(__file__), Path(ext4.__file__)), build)
    versions = json.loads((folder / "packages.json").read_bytes())
    return Base(folder / "root.img", folder / "Image", folder / "early", versions)


def _build(folder: Path, packages: Sequence[str]) -> None:
    tools.require("mmdebstrap", "fakeroot", "depmod", "mke2fs")
    if not _KEYRING.exists():
        raise InputError(f"{_KEYRING} is missing. Run: sudo apt-get install debian-archive-keyring")
    tree, python = folder / "tree", folder / "python"
    with ThreadPoolExecutor() as pool:
        native = pool.submit(_unpack, python, ["python3-minimal"])
        versions = _unpack(tree, packages, "--architectures=arm64")
        native.result()
    (folder / "packages.json").write_text(json.dumps(versions))
    _prune(tree)
    _do_what_maintainer_scripts_would(tree)
    _compile_standard_library(tree, python)
    _gather_early_files(tree, folder / "early")
    next(tree.glob("boot/vmlinuz-*")).rename(folder / "Image")
    ext4.make(folder / "root.img", "rtc-root", _ROOT_BYTES, tree)
    shutil.rmtree(tree)
    shutil.rmtree(python)


def _unpack(tree: Path, packages: Sequence[str], *options: str) -> dict[str, str]:
    """Unpack `packages` and all they depend on, and return every package's version."""
    tools.run(
        *["mmdebstrap", "--mode=chrootless", "--variant=extract", "--skip=check/chrootless"],
        *[f"--keyring={_KEYRING}", '--aptopt=Acquire::Retries "3"', '--aptopt=APT::Sandbox::User "root"'],
        '--extract-hook=ls "$1/var/cache/apt/archives" > "$1/debs"',
        *[*options, f"--include={','.join(packages)}", SUITE, str(tree)],
    )
    names = [
        unquote(name).split("_") for name in (tree / "debs").read_text().split() if name.endswith(".deb")
    ]
    (tree / "debs").unlink()
    return {name: version for name, version, _ in names}


def _prune(tree: Path) -> None:
    drivers = [
        path for path in tree.glob("usr/lib/modules/*/kernel/drivers/*") if path.name not in _KEPT_DRIVERS
    ]
    for path in [*drivers, *(path for pattern in _DROPPED for path in tree.glob(pattern))]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    # The builder's own network and package settings have no place in the guest.
    shutil.rmtree(tree / "etc/apt")
    (tree / "etc/resolv.conf").write_text("")


def _do_what_maintainer_scripts_would(tree: Path) -> None:
    shutil.copy(tree / "usr/share/base-passwd/passwd.master", tree / "etc/passwd")
    shutil.copy(tree / "usr/share/base-passwd/group.master", tree / "etc/group")
    shutil.copy(tree / "usr/share/libc-bin/nsswitch.conf", tree / "etc/nsswitch.conf")
    shutil.copy(tree / "usr/share/openssh/sshd_config", tree / "etc/ssh/sshd_config")
    (tree / "usr/bin/awk").symlink_to("busybox")
    for name, destination in (("var/run", "../run"), ("var/lock", "../run/lock")):
        shutil.rmtree(tree / name, ignore_errors=True)
        (tree / name).symlink_to(destination)
    for name in ("newuidmap", "newgidmap"):
        (tree / "usr/bin" / name).chmod(0o4755)
    for name in ("tmp", "var/tmp"):
        (tree / name).chmod(0o1777)
    tree.chmod(0o755)
    tools.run("depmod", "-b", tree, _release(tree))


def _compile_standard_library(tree: Path, python: Path) -> None:
    """Spare each boot the compiling of Python's library, by using the same Python built for this machine."""
    loader = next(python.glob("usr/lib/*/ld-linux*.so*"))
    library = next(tree.glob("usr/lib/python3.*"))
    interpreter = [loader, "--library-path", loader.parent, python / "usr/bin" / library.name, "-s"]
    options = ["-q", "--invalidation-mode=unchecked-hash", "-s", str(tree), "-p", "/"]
    home = {"PYTHONHOME": str(python / "usr"), "PYTHONPATH": "", "PYTHONPYCACHEPREFIX": ""}
    tools.run(*map(str, interpreter), "-m", "compileall", *options, library, env=home)


def _gather_early_files(tree: Path, early: Path) -> None:
    (early / "modules").mkdir(parents=True)
    shutil.copy(tree / "usr/bin/busybox", early)
    listing = tools.run(
        "modprobe", "-C", os.devnull, "-d", tree, "-S", _release(tree), "--show-depends", "-a", *_BOOT_MODULES
    )
    modules = [
        line.removeprefix("insmod").strip() for line in listing.splitlines() if line.startswith("insmod")
    ]
    for order, module in enumerate(map(Path, dict.fromkeys(modules))):
        (early / "modules" / f"{order:02}-{module.stem}").write_bytes(lzma.decompress(module.read_bytes()))


def _release(tree: Path) -> str:
    return next(tree.glob("usr/lib/modules/*")).name
