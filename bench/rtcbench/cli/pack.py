"""rtcbench pack"""

import re
from pathlib import Path
from typing import Annotated

import typer

from rtcbench import durable
from rtcbench.cli.options import say
from rtcbench.errors import InputError
from rtcbench.image import executable


def command(
    file: Annotated[Path, typer.Argument(help="A static executable.")],
    out: Annotated[Path, typer.Option(metavar="FILE.tar", help="The archive, for `podman load`.")],
    name: Annotated[str | None, typer.Option(help="The image's. By default localhost/<file>.")] = None,
) -> None:
    name = name or f"localhost/{file.name.lower()}"
    if not re.fullmatch(r"([\w.-]+(:\d+)?/)?[a-z0-9]+([._/-]+[a-z0-9]+)*(:\w[\w.-]*)?", name, re.ASCII):
        raise InputError(f"{name!r} cannot name an image. Give --name, such as localhost/pointing:2")
    found = executable.read(file, None)
    if out.exists() and out.samefile(file):
        raise InputError(f"--out {out} is the executable itself; choose another name")
    durable.replace(out, found.packed(name if ":" in name.rpartition("/")[2] else f"{name}:latest"))
    say(f"{out} has the image {name}")
