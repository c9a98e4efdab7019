"""The system on a card: Debian's files and ours in one tree, with the board's kernel, drivers and logins."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rtcbench import tools
from rtcbench.errors import InputError
from rtcbench.image import debian, monitor, overlay, sbom
from rtcbench.image.spec import NO_DEVICES, ImageSpec
from rtcbench.resources import LAYER_FILES

_DTB = Path("zynqmp-zcu102-rev1.0.dtb")
_KEYRING = "usr/share/rtcontainers/keyring.pem"
_WATCHDOG = "watchdog@fd4d0000"
# The first of these is for QEMU's generic board, where U-Boot runs.
_EARLY_MODULES = ("virtio_blk", *debian.BOOT_MODULES)
# What no device tree names: the Ethernet PHY, containers, bundles, CAN, and stand-ins for the watchdog.
_MODULES = (
    *("dp83867", "tun", "veth", "fuse", "loop", "dm-verity", "squashfs", "vcan", "i2c-dev", "autofs4"),
    *("vfat", "nls_ascii", "nls_cp437", "configfs", "i6300esb", "softdog", "virtio_net"),
)
_BENCH_ONLY = (overlay.MONITOR, overlay.ARCHIVE, "usr/bin/rt-guest", "usr/bin/rt-hog", "usr/bin/rt-loop")


@dataclass(frozen=True)
class Choices:
    """The options of `rtcbench image`."""

    spec: ImageSpec
    flight: bool = False
    with_tools: bool = False
    boot: Path | None = None
    ssh_key: Path | None = None
    autologin: bool = False
    keyring: Path | None = None

    @property
    def measures(self) -> bool:
        return self.with_tools or not self.flight

    @property
    def arguments(self) -> str:
        names = ["cmdline", *["cmdline-flight"] * self.flight]
        return " ".join(
            [*((LAYER_FILES / name).read_text().strip() for name in names), self.spec.append]
        ).strip()

    @property
    def has_watchdog(self) -> bool:
        """Debian's kernel lacks the driver."""
        return bool(self.spec.kernel and b"cdns-wdt" in self.spec.kernel.read_bytes())


@contextlib.contextmanager
def _usual_umask() -> Iterator[None]:
    """The builder's own would end up in the modes of the board's files."""
    own = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(own)


@_usual_umask()
def assemble(choices: Choices, folder: Path, announce: Callable[[str], None]) -> Path:
    """The root's files, with all that U-Boot loads in /boot. `folder` is ours to fill."""
    spec, root = choices.spec, folder / "root"
    _check(choices)
    overlay.bake(spec, folder / "baked")
    packages = [
        *(debian.PACKAGES if choices.measures else debian.ESSENTIAL),
        debian.KERNELS["rt"],
        *spec.packages,
    ]
    packages += ["rauc", "rauc-service"] * choices.flight + ["openssh-server"] * bool(choices.ssh_key)
    versions = debian.unpack_into(root, packages, announce)
    debian.remove(*root.glob("usr/lib/cni"))  # Podman uses netavark
    (root / "srv").mkdir(exist_ok=True)  # systemd would, were the root writable
    _fill_boot(choices, root, folder / "early")

    trees = [*overlay.trees("full"), overlay.FILES / "card", folder / "baked"]
    trees += [LAYER_FILES / "flight"] * choices.flight
    trees += [overlay.FILES / "ssh"] * bool(choices.ssh_key) + [
        overlay.FILES / "autologin"
    ] * choices.autologin
    overlay.fill(root, trees, spec.overlay)
    for settings in root.glob("etc/rauc/system.conf"):
        settings.write_text(settings.read_text().replace(_DTB.name, (spec.dtb or _DTB).name))
    if not choices.measures:
        debian.remove(*(root / name for name in _BENCH_ONLY))
    for given, name in ((choices.ssh_key, "etc/ssh/authorized_keys"), (choices.keyring, _KEYRING)):
        if given:
            overlay.install(given, root / name, 0o644)
    loaded = [*spec.modules, *["softdog"] * (choices.flight and not spec.kernel)]
    (folder / "modules").write_text("".join(f"{name}\n" for name in loaded))
    overlay.install(folder / "modules", root / "usr/lib/modules-load.d/rtcbench.conf", 0o644)
    if spec.kernel:
        versions = {name: version for name, version in versions.items() if not name.startswith("linux-")}
    parts = [*sorted((root / "boot").iterdir()), *sorted(root.glob("usr/share/rtcontainers/applications/*"))]
    parts += sorted(root.glob("usr/bin/rt-*"))
    sbom.write(root, versions, monitor.compiler_version(cross=True), parts)
    return root


def _check(choices: Choices) -> None:
    spec = choices.spec
    if re.search(r"['\\\n$]", spec.append):
        raise InputError("append: U-Boot's script cannot carry a quote, a backslash, a $ or a second line")
    if spec.devices != NO_DEVICES:
        raise InputError("devices: they are the emulated board's. A card's are those of its `dtb`")
    if spec.kernel and spec.modules:
        raise InputError("modules: they are those of Debian's kernel, and the image has another")
    for option, path, mark, kind in (
        ("--ssh-key", choices.ssh_key, b" AAAA", "a public key, such as ~/.ssh/id_ed25519.pub"),
        ("--keyring", choices.keyring, b"BEGIN CERTIFICATE", "certificates in PEM form, and no private key"),
    ):
        if path and (mark not in (content := path.read_bytes()) or b"PRIVATE KEY" in content):
            raise InputError(f"{option} {path}: it must hold {kind}")


def _fill_boot(choices: Choices, root: Path, early: Path) -> None:
    spec, boot = choices.spec, root / "boot"
    kernel = next(boot.glob("vmlinuz-*"))
    debian.remove(*(path for path in boot.iterdir() if path != kernel))
    kernel.rename(boot / "Image")
    if spec.kernel:
        overlay.install(spec.kernel, boot / "Image", 0o644)
    overlay.install(_device_tree(root, spec.dtb or _DTB), boot / "system.dtb", 0o644)
    debian.remove(*debian.device_trees(root))

    debian.gather_early_files(root, early, () if spec.kernel else _EARLY_MODULES)
    overlay.install(overlay.FILES / "init", early / "init", 0o755)
    overlay.pack(early, boot / "initramfs")
    if choices.flight:
        settings = f"rtargs={choices.arguments}\n" + f"rtwatchdog={_WATCHDOG}\n" * choices.has_watchdog
        (boot / "slot.env").write_text(settings)
    if spec.kernel:
        shutil.rmtree(root / "usr/lib/modules")
    else:
        _keep_modules(root, spec.modules)


def _device_tree(root: Path, wanted: Path) -> Path:
    known = {path.name: path for folder in debian.device_trees(root) for path in folder.glob("xilinx/*.dtb")}
    if not (found := wanted if wanted.is_absolute() else known.get(wanted.name)):
        raise InputError(f"dtb: {wanted} is no file, and none of the kernel's: {', '.join(sorted(known))}")
    if not found.read_bytes().startswith(bytes.fromhex("d00dfeed")):
        raise InputError(f"dtb: {found} is no compiled device tree. Compile its source with dtc")
    return found


def _keep_modules(root: Path, named: tuple[str, ...]) -> None:
    """Of the drivers and file systems, those that the board's tree, the system or the user names."""
    for name in named:
        if not debian.modules(root, [name]):
            raise InputError(f"modules: Debian's kernel has no module {name}")
    source = tools.run("dtc", "-q", "-I", "dtb", "-O", "dts", root / "boot/system.dtb")
    compatibles = {
        each
        for line in re.findall(r"compatible = (.*);", source)
        for each in re.split(r'", "|\\0', line.strip('"'))
    }
    aliases = [
        alias
        for each in sorted(compatibles)
        for alias in (f"of:NxTxC{each}", f"i2c:{each.partition(',')[2]}")
    ]
    kernel = root / "usr/lib/modules" / debian.release(root) / "kernel"
    every = [*kernel.rglob("*.ko*")]
    others = [path for path in every if path.relative_to(kernel).parts[0] not in ("drivers", "fs")]
    names = [*_EARLY_MODULES, *_MODULES, *named, *aliases, *(path.name.partition(".")[0] for path in others)]
    kept = {path.resolve() for path in debian.modules(root, names)}
    debian.remove(*(path for path in every if path.resolve() not in kept))
    tools.run("find", kernel, "-type", "d", "-empty", "-delete")
    tools.run("depmod", "-b", root, debian.release(root))
