"""The image file: what a user adds to the quick image."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from rtcbench import userfile
from rtcbench.errors import InputError

MAX_OVERLAY_BYTES = 256 << 20  # it travels in the initramfs, so the guest's memory holds it twice


class ImageSpec(userfile.UserModel):
    """Changes to the quick image. Paths are taken from the file's folder."""

    packages: tuple[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.-]+$")], ...] = ()
    """More Debian packages. Their maintainer scripts do not run."""
    overlay: Path | None = None
    """A folder that is copied over the root, of up to 256 MiB."""
    kernel: Path | None = None
    """An Image in place of Debian's, with its drivers built in."""
    append: str = ""
    """More arguments for the kernel's command line."""

    def with_also(self, other: "ImageSpec") -> "ImageSpec":
        """The packages and arguments of both. The other's kernel or overlay takes the place of this one's."""
        return ImageSpec(
            packages=self.packages + other.packages,
            overlay=other.overlay or self.overlay,
            kernel=other.kernel or self.kernel,
            append=f"{self.append} {other.append}".strip(),
        )


def load_spec(image: str) -> ImageSpec:
    """The plain image for `quick`, otherwise the file's, with its paths taken from the file's folder."""
    if image == "quick":
        return ImageSpec()
    path = Path(image)
    spec = userfile.load(ImageSpec, path)
    overlay, kernel = (given and (path.parent / given).absolute() for given in (spec.overlay, spec.kernel))
    if kernel and not kernel.is_file():
        raise InputError(f"{path}: kernel: {kernel} is not a file")
    if overlay and not overlay.is_dir():
        raise InputError(f"{path}: overlay: {overlay} is not a folder")
    if overlay and sum(file.lstat().st_size for file in overlay.rglob("*")) > MAX_OVERLAY_BYTES:
        raise InputError(
            f"{path}: overlay: {overlay} is larger than the limit of {MAX_OVERLAY_BYTES >> 20} MiB"
        )
    return spec.model_copy(update={"overlay": overlay, "kernel": kernel})
