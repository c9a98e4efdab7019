"""Write a system as a card, laid out as in the layer's wic files, or as a RAUC bundle."""

import configparser
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from rtcbench import durable, tools
from rtcbench.errors import InputError
from rtcbench.image import cache, ext4, sbom, system
from rtcbench.resources import LAYER_FILES

DISK_ID = 0x72746363
STATE_OFFSET = 1 << 20
_FIRST_MIB = 4
_BOOT_MIB = 256
BENCH_MIB = (_BOOT_MIB, 3200)
FLIGHT_MIB = (_BOOT_MIB, 1024, 1024, 1024)
_FIXED = {"SOURCE_DATE_EPOCH": str(ext4.EPOCH), "TZ": "UTC", "MTOOLS_SKIP_CHECK": "1"}

Say = Callable[[str], None]


def is_card(path: Path) -> bool:
    """Whether it begins with a partition table."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(512)[510:] == b"\x55\xaa"


def write_card(choices: system.Choices, out: Path, announce: Say) -> None:
    tools.require("sfdisk", "mformat", "mcopy", "mkimage", "dtc", "cpio", "aarch64-linux-gnu-gcc")
    if choices.boot and choices.boot.read_bytes()[0x20:0x28] != b"\x66\x55\x99\xaaXNLX":
        raise InputError(f"--boot {choices.boot}: it lacks the header of a BOOT.BIN, which bootgen writes")
    with tempfile.TemporaryDirectory(prefix="rtcbench-") as scratch, durable.replacing(out) as draft:
        folder = Path(scratch)
        root = system.assemble(choices, folder, announce)
        parts = [_boot_partition(choices, root, folder)]
        if choices.flight:
            ext4.make(folder / "data.img", "rtc-data", FLIGHT_MIB[3] << 20, journal=True)
            parts += [slot := _slot(root), slot, folder / "data.img"]
        else:
            _require_room(root, BENCH_MIB[1])
            ext4.make(folder / "root.img", "rtc-card", BENCH_MIB[1] << 20, root, journal=True)
            parts.append(folder / "root.img")
        _partition(draft, parts, FLIGHT_MIB if choices.flight else BENCH_MIB)
        _list_beside(out, root)


def write_bundle(choices: system.Choices, key: Path, out: Path, announce: Say) -> None:
    """`key` is that of the keyring's first certificate."""
    tools.require("rauc", "mksquashfs", "dtc", "cpio", "aarch64-linux-gnu-gcc")
    assert choices.keyring
    with tempfile.TemporaryDirectory(prefix="rtcbench-") as scratch, durable.replacing(out) as draft:
        root = system.assemble(choices, Path(scratch), announce)
        (content := Path(scratch, "bundle")).mkdir()
        slot = _slot(root).rename(content / "root.ext4")
        (settings := configparser.ConfigParser()).read(root / "etc/rauc/system.conf")
        (content / "manifest.raucm").write_text(
            f"[update]\ncompatible={settings['system']['compatible']}\nversion={cache.digest(slot)[:12]}\n"
            f"[bundle]\nformat=verity\n[image.rootfs]\nfilename={slot.name}\n"
        )
        signing = (f"--cert={choices.keyring}", f"--key={key}", f"--signing-keyring={choices.keyring}")
        tools.run("rauc", "bundle", *signing, content, Path(scratch, "signed.raucb"))
        shutil.copyfile(Path(scratch, "signed.raucb"), draft)
        _list_beside(out, root)


def _list_beside(out: Path, root: Path) -> None:
    durable.replace(sbom.beside(out), (root / sbom.PATH).read_bytes())


def _require_room(root: Path, most_mib: int) -> int:
    """The MiB that a file system of it needs."""
    blocks = sum(path.lstat().st_size // 4096 + 1 if path.is_file() else 1 for path in root.rglob("*"))
    if (needed_mib := blocks * 4096 * 33 // 32 // 2**20 + 8) > most_mib:
        raise InputError(f"the system takes {needed_mib:,} MiB, and its partition has {most_mib:,}")
    return needed_mib


def _slot(root: Path) -> Path:
    """No larger than its files, since an update writes all of it."""
    ext4.make(image := root.with_name("slot.img"), "rtc-slot", _require_room(root, FLIGHT_MIB[1]) << 20, root)
    return image


def _boot_partition(choices: system.Choices, root: Path, folder: Path) -> Path:
    """A flight system's kernel stays in its root, to be updated with it."""
    (files := folder / "boot").mkdir()
    script = (LAYER_FILES / ("boot-flight.cmd" if choices.flight else "boot.cmd")).read_text()
    if not choices.flight:
        script = f"setenv rtargs '{choices.arguments}'\n{script}"
        for path in [*(root / "boot").iterdir()]:
            path.rename(files / path.name)
    (folder / "boot.cmd").write_text(script)
    header = ("-A", "arm64", "-T", "script", "-C", "none", "-n", "rtcontainers")
    tools.run("mkimage", *header, "-d", folder / "boot.cmd", files / "boot.scr", env=_FIXED)
    if choices.boot:
        shutil.copyfile(choices.boot, files / "BOOT.BIN")
    image = folder / "boot.img"
    geometry = ("-T", str(_BOOT_MIB << 11), "-h", "64", "-s", "32", "-H", str(_FIRST_MIB << 11))
    tools.run(
        "mformat", "-C", "-F", *geometry, "-N", f"{DISK_ID:x}", "-v", "BOOT", "-i", image, "::", env=_FIXED
    )
    tools.run("mcopy", "-i", image, *sorted(files.iterdir()), "::", env=_FIXED)
    return image


def _partition(card: Path, parts: list[Path], sizes_mib: tuple[int, ...]) -> None:
    starts_mib = [_FIRST_MIB + sum(sizes_mib[:number]) for number in range(len(sizes_mib))]
    with card.open("wb") as file:
        os.pwrite(file.fileno(), b"A33" * (sizes_mib == FLIGHT_MIB), STATE_OFFSET)
        file.truncate((_FIRST_MIB + sum(sizes_mib)) << 20)
    table = f"label: dos\nlabel-id: {DISK_ID:#x}\n"
    for part, start, size in zip(parts, starts_mib, sizes_mib, strict=True):
        table += f"{start}MiB,{size}MiB,{'c,*' if start == _FIRST_MIB else '83'}\n"
        copy = ("bs=64K", f"seek={start * 16}", "conv=sparse,notrunc")
        tools.run("dd", f"if={part}", f"of={card}", *copy)
    tools.run("sfdisk", "--no-reread", "--no-tell-kernel", "--", card, stdin=table)
