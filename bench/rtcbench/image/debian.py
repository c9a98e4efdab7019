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
ESSENTIAL = (
    *("base-files", "base-passwd", "bash", "busybox-static", "coreutils", "dash", "grep", "gzip", "kmod"),
    *("diffutils", "e2fsprogs", "findutils", "iproute2", "libc-bin", "mount", "sed", "tar", "util-linux"),
    *("dbus", "dbus-user-session", "libpam-modules", "libpam-systemd", "systemd", "systemd-sysv", "udev"),
    *("catatonit", "crun", "nftables", "podman", "openssh-client", "slirp4netns", "uidmap"),
)
PACKAGES = (*ESSENTIAL, "login", "openssh-server", "python3", "rt-tests", "rtla", "stress-ng", "trace-cmd")
KERNELS = {"rt": "linux-image-rt-arm64", "stock": "linux-image-arm64"}
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_ROOT_BYTES = 2 << 30  # QEMU takes only a power of two for an SD card; the file is sparse
BOOT_MODULES = ("sdhci-of-arasan", "crc32c_generic", "ext4", "overlay")
_KEPT_DRIVERS = ("block", "mmc", "net", "of", "phy", "pps", "ptp", "xen")
# Manuals, and the graphics stack that comes with stress-ng's GPU stressor, are half of the tree.
_DROPPED = (
    *("usr/share/doc", "usr/share/info", "usr/share/locale", "usr/share/man"),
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
    tree = _unpacked(folder, packages)
    drivers = tree.glob("usr/lib/modules/*/kernel/drivers/*")
    remove(*(path for path in drivers if path.name not in _KEPT_DRIVERS), *device_trees(tree))
    tools.run("depmod", "-b", tree, release(tree))
    gather_early_files(tree, folder / "early", BOOT_MODULES)
    next(tree.glob("boot/vmlinuz-*")).rename(folder / "Image")
    ext4.make(folder / "root.img", "rtc-root", _ROOT_BYTES, tree)
    shutil.rmtree(tree)


def unpack_into(tree: Path, packages: Sequence[str], announce: Callable[[str], None]) -> dict[str, str]:
    """A system with every driver and device tree, and its packages' versions. It is cached as the base is."""

    def build(folder: Path) -> None:
        announce(f"fetching Debian {SUITE}'s packages for the card (once, about a minute)")
        whole = _unpacked(folder, packages)
        tools.run("depmod", "-b", whole, release(whole))
        tools.run("tar", "-C", whole, "-cf", folder / "tree.tar", ".")
        shutil.rmtree(whole)

    folder = cache.cached("tree", cache.digest(*sorted({*packages}), Path(__file__)), build)
    tree.mkdir()
    tools.run("tar", "-C", tree, "--no-same-owner", "-xpf", folder / "tree.tar")
    return dict(json.loads((folder / "packages.json").read_bytes()))


def _unpacked(folder: Path, packages: Sequence[str]) -> Path:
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
    if "python3" in versions:
        _compile_standard_library(tree, python)
    shutil.rmtree(python)
    return tree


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
    return {name: version for name, version, _ in sorted(names)}


def device_trees(tree: Path) -> list[Path]:
    """The folders in which the kernel's package has them."""
    return [*tree.glob("usr/lib/linux-image-*"), *tree.glob("usr/lib/modules/*/dtb")]


def remove(*paths: Path) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _prune(tree: Path) -> None:
    remove(*(path for pattern in _DROPPED for path in tree.glob(pattern)))
    # The builder's own network and package settings have no place in the guest.
    shutil.rmtree(tree / "etc/apt")
    (tree / "etc/resolv.conf").write_text("")


def _do_what_maintainer_scripts_would(tree: Path) -> None:
    shutil.copy(tree / "usr/share/base-passwd/passwd.master", tree / "etc/passwd")
    shutil.copy(tree / "usr/share/base-passwd/group.master", tree / "etc/group")
    shutil.copy(tree / "usr/share/libc-bin/nsswitch.conf", tree / "etc/nsswitch.conf")
    for config in tree.glob("usr/share/openssh/sshd_config"):
        shutil.copy(config, tree / "etc/ssh")
    (tree / "usr/bin/awk").symlink_to("busybox")
    for name, destination in (("var/run", "../run"), ("var/lock", "../run/lock")):
        shutil.rmtree(tree / name, ignore_errors=True)
        (tree / name).symlink_to(destination)
    for name in ("newuidmap", "newgidmap"):
        (tree / "usr/bin" / name).chmod(0o4755)
    for name in ("tmp", "var/tmp"):
        (tree / name).chmod(0o1777)
    tree.chmod(0o755)


def _compile_standard_library(tree: Path, python: Path) -> None:
    """Spare each boot the compiling of Python's library, by using the same Python built for this machine."""
    loader = next(python.glob("usr/lib/*/ld-linux*.so*"))
    library = next(tree.glob("usr/lib/python3.*"))
    interpreter = [loader, "--library-path", loader.parent, python / "usr/bin" / library.name, "-s"]
    options = ["-q", "--invalidation-mode=unchecked-hash", "-s", str(tree), "-p", "/"]
    home = {"PYTHONHOME": str(python / "usr"), "PYTHONPATH": "", "PYTHONPYCACHEPREFIX": ""}
    tools.run(*map(str, interpreter), "-m", "compileall", *options, library, env=home)


def gather_early_files(tree: Path, early: Path, names: Sequence[str]) -> None:
    """BusyBox and these modules, numbered in an order in which they load."""
    (early / "modules").mkdir(parents=True)
    shutil.copy(tree / "usr/bin/busybox", early)
    for order, module in enumerate(modules(tree, names, required=True)):
        (early / "modules" / f"{order:02}-{module.stem}").write_bytes(lzma.decompress(module.read_bytes()))


def modules(tree: Path, names: Sequence[str], required: bool = False) -> list[Path]:
    """The files of the modules with these names or aliases, each after those that it needs."""
    options = ("-C", os.devnull, "-d", tree, "-S", release(tree), "--show-depends", "-a")
    listing = (
        tools.run("modprobe", *options, "--", *names, accept=(0,) if required else (0, 1)) if names else ""
    )
    lines = (line for line in listing.splitlines() if line.startswith("insmod"))
    return [*dict.fromkeys(Path(line.removeprefix("insmod").strip()) for line in lines)]


def release(tree: Path) -> str:
    return next(tree.glob("usr/lib/modules/*")).name
