"""Put a set of units and their tenants in a system image, for `rt-update adopt`.

BitBake runs this too, with pydantic 2.7, so it must not import the experiment's models.
"""

import argparse
import hashlib
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from rtcbench.deploy import units, update
from rtcbench.errors import EXIT_BAD_INPUT, InputError

FOLDER = "usr/share/rtcontainers/applications"
_TENANT = r"(?!rt( |$)|root( |$))[a-z][a-z0-9-]{0,30}"
_OPTION = (
    r" --(allowance|cpus|memory|processes|background|pause|inheritance|disk|device)[ =][\w/][\w/.,:+@%-]*"
)


def bake(root: Path, paths: Sequence[Path], tenants: Sequence[str]) -> None:
    """Each of `tenants` is a name and its options."""
    lines = [" ".join(each.split()) for each in tenants]
    for line in lines:
        if not re.fullmatch(f"{_TENANT}({_OPTION})*", line, re.ASCII):
            raise InputError(f"tenants: {line!r} is not a tenant's name and options of `rt-tenant add`")
    wanted = units.read_set(paths, *(line.split()[0] for line in lines[:1]))
    if reasons := [*units.overloads(wanted)]:
        raise InputError(f"applications: the set does not fit: {' '.join(reasons)}")
    files = {"tenants": "".join(f"{line}\n" for line in lines).encode()}
    files |= {"update": update.packed(update.files_of(wanted, prune=True))} if wanted else {}
    files["digest"] = f"{hashlib.sha256(b''.join(files.values())).hexdigest()}\n".encode()
    (root / FOLDER).mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (root / FOLDER / name).write_bytes(content)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("units", type=Path, nargs="*")
    parser.add_argument("--tenant", action="append", default=[])
    given = parser.parse_args()
    try:
        bake(given.root, given.units, given.tenant)
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
