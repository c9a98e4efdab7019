"""A card of `rtcbench image` in QEMU.

QEMU's ZCU102 cannot run the board's firmware, so there it loads the card's kernel itself. U-Boot and
a watchdog exist for QEMU's generic board, where the card's boot script runs.
"""

import dataclasses
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from rtcbench import durable, tools
from rtcbench.errors import InputError, RtcbenchError
from rtcbench.image import card, ext4, quick, sbom
from rtcbench.image.spec import PLAIN, load_spec
from rtcbench.runfolder.model import Boot, Clock
from rtcbench.targets import qemu
from rtcbench.targets.base import Delivery

_U_BOOT = Path("/usr/lib/u-boot/qemu_arm64/u-boot.bin")
# Arm the watchdog for two stages of 60 s, as the card's script would arm the board's, and run that script.
_BOOT_COMMAND = (
    """echo '@rtcbench {"stage": "booting through U-Boot", "limit_s": 600, "event": "reset"}'; """
    "pci enum; pci write.l 0.4.0 10 0x1f000000; pci write.w 0.4.0 4 2; "
    "for stage in 0x1f000000 0x1f000004; do "
    "mw.w 0x1f00000c 0x80; mw.w 0x1f00000c 0x86; mw.l ${stage} 0xf000; done; "
    "pci write.b 0.4.0 68 2; fdt addr ${fdtcontroladdr}; "
    "fdt move ${fdtcontroladdr} ${fdt_addr_r} 0x100000; fdt set / model QEMU; "
    "virtio scan; load virtio 0:1 ${scriptaddr} boot.scr; source ${scriptaddr}; poweroff"
)
_ENVIRONMENT = {
    "bootcmd": _BOOT_COMMAND,
    "bootdelay": "-2",
    "devtype": "virtio",
    "devnum": "0",
    "distro_bootpart": "1",
    "scriptaddr": "0x40200000",
    "kernel_addr_r": "0x40400000",
    "ramdisk_addr_r": "0x48000000",
    "fdt_addr_r": "0x50000000",
    "rtfdt": "yes",
    "extraargs": "console=ttyAMA0 systemd.mask=serial-getty@ttyAMA0.service modprobe.blacklist=softdog "
    "quiet loglevel=1 rtcbench.job",
}


def emulated(image: str, profile: quick.Profile, clock: Clock, u_boot: bool = False) -> qemu.QemuTarget:
    """For the quick image, an image file or a card."""
    if card.is_card(Path(image)):
        return (UBootTarget if u_boot else CardTarget)(Path(image), clock)
    if u_boot:
        raise InputError("--u-boot: give --image a card that `rtcbench image` wrote")
    return qemu.QemuTarget(load_spec(image), profile, clock)


class CardTarget(qemu.QemuTarget):
    """The card itself is never written to."""

    def __init__(self, path: Path, clock: Clock) -> None:
        super().__init__(PLAIN, "full", clock)
        self._path = path
        self._packages = sbom.versions(_Card(path).from_root(sbom.PATH))
        own_kernel = not any(name.startswith("linux-image") for name in self._packages)
        lacks = f"{path} has no Python. For the same system with the tools, add --with-tools to --flight"
        self.facts = dataclasses.replace(
            self.facts,
            own_kernel=own_kernel,
            profile="full",
            cannot_measure=lacks * ("python3" not in self._packages),
        )

    def build(self, announce: Callable[[str], None]) -> quick.QuickImage:
        self._scratch = tempfile.TemporaryDirectory(prefix="rtcbench-")
        _copy(self._path, copy := Path(self._scratch.name, "card.img"))
        return self._image_of(copy)

    def use_disk(self, disk: Path) -> None:
        if not disk.exists():
            with durable.replacing(disk) as draft:
                _copy(self._path, draft)
        elif disk.samefile(self._path) or disk.stat().st_size.bit_count() != 1:
            raise InputError(f"--disk {disk}: it exists and is no earlier --disk, so it is left as it is")
        self.image = dataclasses.replace(self._image_of(disk), persists=True)

    def _image_of(self, path: Path) -> quick.QuickImage:
        found, folder = _Card(path), Path(self._scratch.name)
        kernel, initramfs = folder / "Image", folder / "initramfs"
        for file in (kernel, initramfs):
            file.write_bytes(found.from_boot(file.name))
        return quick.QuickImage(kernel, initramfs, path, found.arguments(), "", self._packages)

    def identify(self) -> str:
        with self._path.open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"

    def prepare_boot(self, boot: Boot, announce: Callable[[str], None]) -> dict[str, str]:
        lacking = {*boot.packages} - {*self._packages}
        if lacking or boot.image or boot.hypervisor or boot.kernel == "stock" or boot.profile == "fast":
            raise InputError(
                f"--image {self._path}: a scenario needs another kernel, image, profile or runtime, "
                "or a hypervisor. A card has one system, so run that scenario on the quick image"
            )
        self._images[boot] = dataclasses.replace(
            self.image, cmdline=" ".join([self.image.cmdline, *boot.append])
        )
        return {}


class UBootTarget(CardTarget):
    """For rehearsals. A reset boots it again, as it would a board."""

    def _image_of(self, path: Path) -> quick.QuickImage:
        """U-Boot must deal with a slot that cannot be read."""
        return quick.QuickImage(_U_BOOT, _U_BOOT, path, "", "", self._packages)

    def nic(self) -> list[str]:
        return ["-device", "virtio-net-pci,netdev=lan,romfile=,addr=5"]

    def board(self, image: quick.QuickImage, delivery: Delivery, work: Path) -> list[str]:
        if not _U_BOOT.exists():
            raise InputError(
                f"--u-boot needs {_U_BOOT}. On Debian or Ubuntu: sudo apt-get install u-boot-qemu"
            )
        flash = delivery.folder / "environment"
        settings = "".join(f"{name}={value}\n" for name, value in _ENVIRONMENT.items())
        tools.run("mkenvimage", "-s", "0x40000", "-o", flash, "-", stdin=settings)
        os.truncate(flash, 64 << 20)
        command = [
            qemu.QEMU,
            "-M",
            "virt",
            "-cpu",
            "cortex-a53",
            "-smp",
            "4",
            "-m",
            "2G",
            "-bios",
            str(_U_BOOT),
        ]
        command += ["-display", "none", "-monitor", "none", "-device", "i6300esb,addr=4"]
        command += qemu.drive("pflash,index=1", flash, keep_writes=False)
        for slot, (path, kept) in enumerate(((image.root, image.persists), (work, True)), 1):
            # The virtual clock runs on while this disk is busy, so a slow flush could set the watchdog off.
            command += qemu.drive(f"none,id=disk{slot},cache=unsafe", path, keep_writes=kept)
            command += ["-device", f"virtio-blk-pci,drive=disk{slot},addr={slot}"]
        return command + qemu.clock_options(self.facts.clock)


def _copy(original: Path, to: Path) -> None:
    """QEMU takes only a power of two for an SD card."""
    tools.run("cp", "--sparse=always", "--", original, to)
    to.chmod(0o644)
    os.truncate(to, 1 << (to.stat().st_size - 1).bit_length())


def next_slot(state: bytes) -> str:
    """The one that the boot script would choose."""
    attempts = dict(zip("AB", state[1:].decode("latin-1"), strict=True))
    usable = [slot for slot, left in attempts.items() if left not in "0-"]
    usable = usable or [slot for slot, left in attempts.items() if left == "0"]
    return usable[0] if len(usable) == 1 else "B" if state.startswith(b"B") else "A"


class _Card:
    """Reads what the boot script would."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with path.open("rb") as file:
            ours = os.pread(file.fileno(), 4, 440) == card.DISK_ID.to_bytes(4, "little")
            state = os.pread(file.fileno(), 3, card.STATE_OFFSET)
        if not ours:
            raise InputError(
                f"{path} is no card of `rtcbench image`. For a kas build, give its deploy folder"
            )
        parts = json.loads(tools.run("sfdisk", "--json", self._path))["partitiontable"]["partitions"]
        if path.stat().st_size < (parts[-1]["start"] + parts[-1]["size"]) * 512:
            raise InputError(f"{path} is cut short: it ends before its last partition")
        self._flight = len(parts) == 4
        self._root = 3 if self._flight and next_slot(state) == "B" else 2
        self._offsets = {number: part["start"] * 512 for number, part in enumerate(parts, 1)}

    def from_root(self, name: str) -> bytes:
        try:
            with ext4.opened(self._path, f"/{name}", self._offsets[self._root]) as file:
                return file.read()
        except RtcbenchError as error:
            raise InputError(f"the card is damaged: {error}") from error

    def from_boot(self, name: str) -> bytes:
        if self._flight:
            return self.from_root(f"boot/{name}")
        with tempfile.TemporaryDirectory() as scratch:
            partition = f"{self._path}@@{self._offsets[1]}"
            tools.run(
                "mcopy", "-i", partition, f"::{name}", scratch, accept=(0, 1) if name == "uEnv.txt" else (0,)
            )
            return b"".join(path.read_bytes() for path in Path(scratch).iterdir())

    def arguments(self) -> str:
        names = ["slot.env"] if self._flight else ["boot.scr", "uEnv.txt"]
        text = b"\n".join(map(self.from_boot, names)).decode("latin-1")
        given = re.findall(r"(?m)(?:^rtargs=|^extraargs=|setenv rtargs ')([^'\r\n]*)", text)
        root = [
            f"root=PARTUUID={card.DISK_ID:x}-0{self._root}",
            *[f"rauc.slot={'AB'[self._root - 2]}"] * self._flight,
        ]
        return " ".join([quick.COMMON_ARGUMENTS, *root, *given])
