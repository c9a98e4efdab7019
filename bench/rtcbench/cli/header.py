"""rtcbench header"""

from typing import Annotated, Literal

import typer

from rtcbench.resources import TARGET_SOURCES


def command(
    name: Annotated[Literal["rtcbench.h", "rt-handover.h"], typer.Argument(help="Which one.")] = "rtcbench.h",
) -> None:
    print((TARGET_SOURCES / "include" / name).read_text(), end="")
