"""An update: a manifest of a whole set of units, and those of its files that the target lacks."""

import gzip
import hashlib
import io
import re
import tarfile
import tempfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from rtcbench import tools
from rtcbench.deploy.units import Deployed
from rtcbench.errors import InputError
from rtcbench.image import archive

_MOST_MANIFEST_BYTES = 4 << 20

Files = dict[str, bytes]  # by their paths in the set


def files_of(units: Sequence[Deployed], prune: bool) -> Files:
    """`prune` lets the target remove the units that the set lacks."""
    rows = (
        (u.name, u.service, u.tenant, u.way, -(-u.probation_ns // 10**6), u.cpu, u.share_ppm, u.tag)
        for u in units
    )
    files = {"units": "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()}
    files |= {"prune": b""} if prune else {}
    for each in units:
        files |= {f"quadlet/{each.service}/{name}": content for name, content in each.files.items()}
        with tempfile.NamedTemporaryFile() as scratch:
            archive.write_image(each.image, f"localhost/rt-deployed:{each.tag}", Path(scratch.name))
            with tarfile.open(scratch.name) as layout:
                members = ((member.name, layout.extractfile(member)) for member in layout)
                files |= {f"images/{each.tag}/{name}": file.read() for name, file in members if file}
    return files


def outline(files: Files) -> Files:
    """Enough for a target to say what it would do."""
    return {path: content for path, content in files.items() if not path.startswith("images/")}


def described(units: Sequence[Deployed], files: Files, present: Collection[str]) -> Iterator[str]:
    """Each unit, and what goes with it to a target that has the digests `present`."""
    sent = {
        path: len(each) for path, each in files.items() if hashlib.sha256(each).hexdigest() not in present
    }
    for each in units:
        share = f"{each.share_ppm / 10_000:g}% of CPU {each.cpu}" if each.share_ppm else "no reservation"
        image = sum(size for path, size in sent.items() if path.startswith(f"images/{each.tag}/"))
        if any(path.startswith(f"quadlet/{each.service}/") for path in sent):
            goes = f"its unit, and {image:,} bytes of its image before packing"
        else:
            goes = "nothing: it is THE SAME as in the base"
        yield f"{each.name}: as {each.tenant}, with {share}, Update={each.way}. The file has {goes}"


def packed(files: Files, present: Collection[str] = (), key: Path | None = None) -> bytes:
    """The same files give the same bytes, so that a transfer can be resumed. `present` are digests."""
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    manifest = "".join(f"{digest}  {path}\n" for path, digest in digests.items())
    members = {"manifest": manifest.encode()}
    if key:
        signature = tools.run("ssh-keygen", "-Y", "sign", "-n", "rt-update", "-f", key, stdin=manifest)
        members["manifest.sig"] = signature.encode()
    members |= {f"blobs/{digest}": files[path] for path, digest in digests.items() if digest not in present}
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as out:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            out.addfile(member, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0)


def digests_in(update: Path, option: str) -> set[str]:
    """All that a target has once it runs that update's set."""
    try:
        with tarfile.open(update, "r:gz") as opened:
            member = opened.next()
            if not (member and member.name == "manifest" and (file := opened.extractfile(member))):
                raise tarfile.TarError("it has no manifest")
            return {*re.findall(r"(?m)^[0-9a-f]{64}", file.read(_MOST_MANIFEST_BYTES).decode("latin-1"))}
    except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
        raise InputError(f"{option} {update}: it is no update that rtcbench wrote: {error}") from error
