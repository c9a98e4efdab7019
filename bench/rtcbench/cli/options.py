"""The options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

TargetOption = Annotated[str, typer.Option(help="qemu, local, ssh://user@host:port, or a target file.")]
ImageOption = Annotated[
    str, typer.Option(help="quick, an image file, a card, or the deploy folder of a kas build.")
]
ClockOption = Annotated[Literal["virtual", "host"] | None, typer.Option(help="Virtual where possible.")]
QuickImageOption = Annotated[str, typer.Option(help="quick, an image file, or a card of `rtcbench image`.")]
DiskOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A card for the emulated board that persists. It is made if new."),
]
ModeOption = Annotated[str, typer.Option(help="Where it runs, such as bare, rootful or rootless.")]


def say(text: str) -> None:
    """Progress goes to stderr."""
    print(text, file=sys.stderr, flush=True)
