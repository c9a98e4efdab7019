"""Make and read ext4 images without mounting them. Equal input gives equal timestamps and layout.

debugfs exits with 0 whatever happens, so all that it does is checked in another way.
"""

import contextlib
import hashlib
import re
import stat
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from rtcbench import tools
from rtcbench.errors import RunError

EPOCH = 1767225600  # 2026-01-01: the date of every file, and of the guest's clock at power-on
_FIXED_TIME = {"E2FSPROGS_FAKE_TIME": str(EPOCH)}
_ENTRY = re.compile(r"(?m)^/(?P<inode>[1-9]\d*)/(?P<mode>\d+)/\d+/\d+/(?P<name>[^/]*)/(?P<size>\d*)/$")
_TOP_INODE = "2"
_FIRST_INODE = 11  # lost+found


def make(image: Path, label: str, size_bytes: int, tree: Path | None = None, journal: bool = False) -> None:
    """Create a file system, holding `tree` with every file owned by root."""
    identity = uuid.uuid5(uuid.NAMESPACE_OID, label)
    options = ["-q", "-t", "ext4", "-b", "4096", "-m", "0", "-L", label, "-U", str(identity)]
    # A journal and lazy initialisation each wake a kernel thread, perhaps in the middle of a measurement.
    options += ["-O", "^" * (not journal) + "has_journal"]
    options += ["-E", f"lazy_itable_init=0,no_copy_xattrs,root_owner=0:0,hash_seed={identity}"]
    options += ["-d", str(tree)] if tree else []
    tools.run("fakeroot", "mke2fs", *options, image, f"{size_bytes >> 10}k", env=_FIXED_TIME)
    if tree:  # mke2fs copies the moments at which this machine wrote the files
        used = _FIRST_INODE + len({path.lstat().st_ino for path in tree.rglob("*")})
        inodes = (_TOP_INODE, *range(_FIRST_INODE, used + 1))
        script = "".join(f"sif <{inode}> {kind}time @{EPOCH}\n" for inode in inodes for kind in "acm")
        tools.run("debugfs", "-w", "-f", "-", image, stdin=script, env=_FIXED_TIME)
    tools.run("e2fsck", "-f", "-n", image)


def add_files(image: Path, folder: Path) -> None:
    """Copy the files of `folder`, whose names are ours, to the top of the file system, and read them back."""
    paths = sorted(folder.iterdir())
    script = "".join(f"write {path.name} {path.name}\n" for path in paths)
    command = ("debugfs", "-w", "-f", "-", image.absolute())
    if complaint := _complaint(tools.finished(*command, cwd=folder, stdin=script, env=_FIXED_TIME).stderr):
        raise RunError(f"{image} did not take the files of {folder}: {complaint}")
    for path in paths:
        with path.open("rb") as original, opened(image, f"/{path.name}") as copy:
            equal = _sha256(original) == _sha256(copy)
        if not equal:
            raise RunError(f"{path.name} reads back wrong from {image}")


@contextlib.contextmanager
def opened(image: Path, inside: str, offset_bytes: int = 0) -> Iterator[IO[bytes]]:
    """One file of the image, to be read to its end. Leaving raises RunError if that was not all of it."""
    command = [
        "debugfs",
        "-R",
        f"cat {inside}",
        f"{image.absolute()}?offset={offset_bytes}" if offset_bytes else str(image.absolute()),
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, env=tools.environment()) as process:
        assert process.stdout
        yield process.stdout
        complaint = _complaint(process.communicate()[1].decode(errors="replace"))
    if complaint or process.returncode:
        raise RunError(f"{inside} cannot be read from {image}: {complaint or 'debugfs was killed'}")


def extract(image: Path, name: str, into: Path) -> None:
    """Copy a top-level folder out whole, after repairing what a guest that died left half written."""
    tools.run("e2fsck", "-f", "-y", image, accept=(0, 1))
    held = _sizes(image, name)
    said = tools.finished("debugfs", "-R", f"rdump /{name} .", image.absolute(), cwd=into).stderr
    found = (path.lstat() for path in (into / name).rglob("*"))
    copied = [each.st_size for each in found if stat.S_ISREG(each.st_mode)]
    if sorted(copied) != sorted(held):
        raise RunError(
            f"{image} holds {len(held):,} files of {sum(held):,} bytes, and only {len(copied):,} files of "
            f"{sum(copied):,} bytes came out: {_complaint(said) or 'debugfs gave no reason'}"
        )


def _sizes(image: Path, name: str) -> list[int]:
    """The size of every plain file below a top-level folder."""
    sizes: list[int] = []
    entries = [entry for entry in _listing(image, [_TOP_INODE]) if entry["name"] == name]
    while entries:
        sizes += [int(entry["size"]) for entry in entries if stat.S_ISREG(int(entry["mode"], 8))]
        folders = [entry["inode"] for entry in entries if stat.S_ISDIR(int(entry["mode"], 8))]
        entries = _listing(image, folders) if folders else []
    return sizes


def _listing(image: Path, inodes: list[str]) -> list[re.Match[str]]:
    script = "".join(f"ls -p <{inode}>\n" for inode in inodes)
    result = tools.finished("debugfs", "-f", "-", image.absolute(), stdin=script)
    entries = list(_ENTRY.finditer(result.stdout))
    complaint = _complaint(result.stderr)
    if complaint or [entry["inode"] for entry in entries if entry["name"] == "."] != inodes:
        raise RunError(f"the files of {image} cannot be listed: {complaint or 'debugfs gave no reason'}")
    return [entry for entry in entries if entry["name"] not in (".", "..")]


def _complaint(said: str) -> str:
    """The first thing that went wrong. Only root can give a copy its owner, and nothing here needs that."""
    lines = (line.strip() for line in said.splitlines())
    return next((line for line in lines if line and not re.search(r"^debugfs \d|changing owner", line)), "")


def _sha256(stream: IO[bytes]) -> bytes:
    hasher = hashlib.sha256()
    while block := stream.read(1 << 20):
        hasher.update(block)
    return hasher.digest()
