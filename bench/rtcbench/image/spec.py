"""The image file: what a user adds to the quick image."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from rtcbench import userfile
from rtcbench.errors import InputError

MAX_OVERLAY_BYTES = 256 << 20  # it travels in the initramfs, so the guest's memory holds it twice


class Devices(userfile.UserModel):
    """More devices on the emulated board."""

    qemu: tuple[str, ...] = ()
    """More arguments for QEMU."""
    nodes: Path | None = None
    """Device tree source that is added to the emulated board's."""


NO_DEVICES = Devices()


class ImageSpec(userfile.UserModel):
    """Changes to the quick image, or to a card. Paths are taken from the file's folder."""

    packages: tuple[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.-]+$")], ...] = ()
    """More Debian packages. Their maintainer scripts do not run."""
    overlay: Path | None = None
    """A folder that is copied over the root, of up to 256 MiB."""
    kernel: Path | None = None
    """An Image in place of Debian's, with its drivers built in."""
    append: str = ""
    """More arguments for the kernel's command line."""
    applications: tuple[Path, ...] = ()
    """Quadlet units that the first boot deploys, each beside the archive of its image."""
    tenants: dict[str, str | None] = Field(default_factory=dict)
    """Tenants by name, each with its options of `rt-tenant add`. The first runs any unit that names none."""
    devices: Devices = NO_DEVICES
    """More devices on the emulated board."""
    dtb: Path | None = None
    """For a card: the board's compiled device tree, as a file or by its name in the kernel."""
    modules: tuple[Annotated[str, Field(pattern=r"^\w[\w-]*$")], ...] = ()
    """For a card: more of Debian's kernel modules, which are loaded at boot."""

    def with_also(self, other: "ImageSpec") -> "ImageSpec":
        """The packages and arguments of both. Whatever else the other has takes the place of this one's."""
        both = {"packages": self.packages + other.packages, "append": f"{self.append} {other.append}".strip()}
        return self.model_copy(
            update={key: value for key, value in other if value != getattr(PLAIN, key)} | both
        )


PLAIN = ImageSpec()


def load_spec(image: str) -> ImageSpec:
    """The plain image for `quick`, otherwise the file's, with its paths taken from the file's folder."""
    if image == "quick":
        return PLAIN
    path = Path(image)
    spec = userfile.load(ImageSpec, path)

    def file(key: str, given: Path | None) -> Path | None:
        if given and not (path.parent / given).is_file():
            raise InputError(f"{path}: {key}: {(path.parent / given).absolute()} is not a file")
        return given and (path.parent / given).absolute()

    overlay = spec.overlay and (path.parent / spec.overlay).absolute()
    if overlay and not overlay.is_dir():
        raise InputError(f"{path}: overlay: {overlay} is not a folder")
    if overlay and sum(each.lstat().st_size for each in overlay.rglob("*")) > MAX_OVERLAY_BYTES:
        raise InputError(
            f"{path}: overlay: {overlay} is larger than the limit of {MAX_OVERLAY_BYTES >> 20} MiB"
        )
    by_name = spec.dtb and len(spec.dtb.parts) == 1 and not (path.parent / spec.dtb).exists()
    found = {
        "overlay": overlay,
        "kernel": file("kernel", spec.kernel),
        "applications": tuple(file("applications", each) for each in spec.applications),
        "devices": spec.devices.model_copy(update={"nodes": file("devices.nodes", spec.devices.nodes)}),
        "dtb": spec.dtb if by_name else file("dtb", spec.dtb),
    }
    return spec.model_copy(update=found)
