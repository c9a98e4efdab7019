"""The quick image on upstream QEMU's ZCU102. The job and its results travel on a second SD card."""

import dataclasses
import datetime
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rtcbench import durable, tools
from rtcbench.errors import InputError, RtcbenchError, RunError
from rtcbench.image import cache, ext4, quick
from rtcbench.image.spec import ImageSpec, load_spec
from rtcbench.runfolder.model import USUAL_BOOT, Boot, Clock
from rtcbench.targets import xen
from rtcbench.targets.base import Delivery, Facts, Target
from rtcbench.targets.console import Console, follow

QEMU = "qemu-system-aarch64"
QEMU_ENVIRONMENT = {"QEMU_AUDIO_DRV": "none"}
_LARGEST_CARD_BYTES = 32 << 30
_SPARE_BYTES = 48 << 20
_SYMBOLS_BYTES = 32 << 20
# One list for both, so that one base image serves them.
HYPERVISOR_PACKAGES = ("qemu-system-arm", *xen.PACKAGES)
_BOOT_LIMIT_S = {"fast": 240, "full": 900}


def device_tree(folder: Path, chosen: str = "", nodes: Path | None = None) -> Path:
    """Compile the board's tree. Without a seed in it, Podman's first call waits 100 s for entropy."""
    source = Path(__file__).with_name("zcu102.dts").read_text()
    # QEMU overwrites the seed at reset, from its own generator.
    source += f"/ {{ chosen {{ rng-seed = [{'00' * 64}]; {chosen} }}; }};"
    source += nodes.read_text() if nodes else ""
    tools.run("dtc", "-o", folder / "zcu102.dtb", stdin=source)
    return folder / "zcu102.dtb"


def sd_card(index: int, path: Path, *, keep_writes: bool) -> list[str]:
    return drive(f"sd,index={index}", path, keep_writes=keep_writes)


def drive(interface: str, path: Path, *, keep_writes: bool) -> list[str]:
    """QEMU's options for a disk. A comma in a value is written twice."""
    snapshot = "off" if keep_writes else "on"
    return ["-drive", f"if={interface},format=raw,snapshot={snapshot},file={str(path).replace(',', ',,')}"]


def clock_options(clock: Clock) -> list[str]:
    power_on = datetime.datetime.fromtimestamp(ext4.EPOCH, datetime.UTC)
    return ["-icount", "shift=0,sleep=off", "-rtc", f"base={power_on:%FT%T},clock=vm"] * (clock == "virtual")


def _plugin(out: Path) -> list[str]:
    """QEMU's options for explain.c."""
    source = Path(__file__).with_name("explain.c")

    def build(folder: Path) -> None:
        tools.run("cc", "-O2", "-Wall", "-shared", "-fPIC", "-o", folder / "explain.so", source)

    built = cache.cached("plugin", cache.digest(source), build) / "explain.so"
    return ["-plugin", "file={},out={}".format(*(str(path).replace(",", ",,") for path in (built, out)))]


def command_line(
    image: quick.QuickImage, tree: Path, clock: Clock, devices: Sequence[str] = (), boot: Boot = USUAL_BOOT
) -> list[str]:
    """QEMU with the image's root on SD1. `devices` says where the console, the network and SD0 go."""
    machine = "xlnx-zcu102" + (",virtualization=on" if boot.hypervisor else "")
    # With 4G, QEMU stretches the memory node over the devices and the boot hangs.
    command = [QEMU, "-M", machine, "-m", "2G", "-display", "none", "-monitor", "none", "-no-reboot"]
    if boot.into_xen:
        command += xen.boot_options(image, boot.xen_append)
    else:
        command += ["-kernel", str(image.kernel), "-initrd", str(image.initramfs), "-append", image.cmdline]
    command += ["-dtb", str(tree), *sd_card(1, image.root, keep_writes=image.persists)]
    return [*command, *clock_options(clock), *devices]


class QemuTarget(Target):
    """Each delivery gets a boot of its own."""

    def __init__(self, spec: ImageSpec, profile: quick.Profile, clock: Clock) -> None:
        self.spec = spec
        self.profile = profile
        self.network = ["-nic", "none"]
        self._images: dict[Boot, quick.QuickImage] = {}
        self.facts = Facts(
            name="qemu",
            clock=clock,
            emulated=True,
            cpus=frozenset(range(4)),
            backends=("posix",),
            disk_bytes=_LARGEST_CARD_BYTES * 7 // 8,
            reboots=True,
            disposable=True,
            own_kernel=bool(spec.kernel),
        )

    def require_explain(self) -> None:
        if self.facts.clock != "virtual":
            super().require_explain()
        tools.require(QEMU, "cc")
        probe = ["-M", "none", "-display", "none", "-monitor", "stdio", *_plugin(Path(os.devnull))]
        try:
            tools.run(QEMU, *probe, stdin="quit\n")
        except RtcbenchError as error:
            raise InputError(
                f"explain: it needs a QEMU up to 8.2 that is built with plugins. {error}"
            ) from error

    def build(self, announce: Callable[[str], None]) -> quick.QuickImage:
        return quick.build(self.spec, self.profile, announce)

    def identify(self) -> str:
        return self.image.digest

    def load(self, announce: Callable[[str], None]) -> None:
        """All of `prepare` that a boot needs."""
        tools.require(QEMU, "setpriv", "dtc", "fakeroot", "mke2fs", "debugfs", "e2fsck")
        self.image = self.build(announce)

    def use_disk(self, disk: Path) -> None:
        """A root that persists. A new one has a journal, as a board's. Nothing else is ever written to."""
        if not disk.exists():
            with durable.replacing(disk) as draft:
                tools.run("cp", "--sparse=always", self.image.root, draft)
                tools.run("tune2fs", "-j", draft)
        elif not disk.is_file() or tools.run("e2label", disk, accept=(0, 1)).strip() != "rtc-root":
            raise InputError(
                f"--disk {disk}: it exists and is no card that rtcbench made, so it is left as it is"
            )
        cmdline = f"{self.image.cmdline} rtcbench.disk"
        self.image = dataclasses.replace(self.image, root=disk, persists=True, cmdline=cmdline)

    def nic(self) -> list[str]:
        """The board's Ethernet, on QEMU's network `lan`."""
        return ["-net", "nic"] * 3 + ["-net", "nic,netdev=lan"]

    def prepare(self, announce: Callable[[str], None]) -> dict[str, Any]:
        self.load(announce)
        return {
            "profile": self.profile,
            "qemu": tools.run(QEMU, "--version").splitlines()[0].removeprefix("QEMU emulator version "),
            "image_digest": self.identify(),
            "packages": self.image.packages,
        }

    def prepare_boot(self, boot: Boot, announce: Callable[[str], None]) -> dict[str, str]:
        packages = boot.packages + (HYPERVISOR_PACKAGES if boot.hypervisor else ())
        spec = self.spec.with_also(load_spec(boot.image or "quick"))
        spec = spec.with_also(ImageSpec(packages=packages, append=" ".join(boot.append)))
        self._images[boot] = quick.build(spec, boot.profile or self.profile, announce, boot.kernel or "rt")
        return {"image_digest": self._images[boot].digest}

    def _list_symbols(self, delivery: Delivery, console: Console) -> None:
        """In a boot of its own, which places the kernel alike, so that the measured one is left as it is."""
        listing = Delivery(delivery.folder / "symbols", delivery.boot, _SYMBOLS_BYTES, delivery.setup)
        listing.inbox.mkdir(parents=True)
        (listing.inbox / "start").write_text("cat /proc/kallsyms > out/kallsyms\n")
        self.execute(listing, Console(console.log))
        self.collect(listing)

    def command(self, delivery: Delivery, serial: Sequence[str] = ("-serial", "stdio")) -> list[str]:
        """Make the delivery's card, and return the QEMU that boots with it."""
        boot, image = delivery.setup, self._images.get(delivery.setup, self.image)
        image = dataclasses.replace(image, cmdline=f"{image.cmdline} rtcbench.job")
        if boot.hypervisor:
            (delivery.inbox / "guest-kernel").symlink_to(image.kernel)
        devices = [*serial, *self.network, *image.devices.qemu]
        if self.facts.clock == "virtual":  # the seed is all that tells one boot from another
            devices += ["-seed", str(delivery.boot)]
        devices += _plugin(delivery.recording[0]) if delivery.explain else []
        return [*self.board(image, delivery, _make_card(delivery)), *devices]

    def board(self, image: quick.QuickImage, delivery: Delivery, work: Path) -> list[str]:
        """QEMU with the image, and the job's card."""
        boot = delivery.setup
        tree = device_tree(delivery.folder, xen.modules(image) if boot.into_xen else "", image.devices.nodes)
        return command_line(image, tree, self.facts.clock, sd_card(0, work, keep_writes=True), boot)

    def execute(self, delivery: Delivery, console: Console) -> None:
        if delivery.explain:
            self._list_symbols(delivery, console)
        command = self.command(delivery)
        console.enter("booting the guest", _BOOT_LIMIT_S[delivery.setup.profile or self.profile])
        with tools.spawn(tools.tied_to_us(*command), env=QEMU_ENVIRONMENT) as qemu:
            follow(qemu, console)
            if console.exit_status is None:
                ending = f"QEMU {tools.describe_end(qemu.returncode)}"
                raise console.failure("the guest's kernel panicked" if console.panicked else ending)
        console.check_exit()

    def collect(self, delivery: Delivery) -> None:
        if (card := delivery.folder / "card.img").exists():
            ext4.extract(card, delivery.outbox.name, delivery.folder)


def _make_card(delivery: Delivery) -> Path:
    content_bytes = delivery.output_bytes + sum(path.stat().st_size for path in delivery.inbox.iterdir())
    needed_bytes = content_bytes * 17 // 16 + _SPARE_BYTES
    draft = delivery.folder / "card.new"
    try:
        ext4.make(draft, "rtc-work", needed_bytes)
        with draft.open("r+b") as file:
            # QEMU's card does not tell the guest of a failed write, so the space is claimed now.
            os.posix_fallocate(file.fileno(), 0, needed_bytes)
            file.truncate(1 << (needed_bytes - 1).bit_length())
        ext4.add_files(draft, delivery.inbox)
    except (OSError, RtcbenchError) as error:
        draft.unlink(missing_ok=True)
        cause = error.strerror if isinstance(error, OSError) else error
        raise RunError(f"while making the job's SD card in {delivery.folder}: {cause}") from error
    return draft.rename(delivery.folder / "card.img")
