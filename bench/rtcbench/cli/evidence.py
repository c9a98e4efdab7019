"""rtcbench evidence"""

from pathlib import Path
from typing import Annotated

import typer

from rtcbench import evidence
from rtcbench.present.text import plain
from rtcbench.runfolder.shards import folder_of


def command(
    run: Annotated[Path, typer.Argument(help="A run folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The pack.")],
    baseline: Annotated[Path | None, typer.Option(metavar="RUN", help="Gate against it, and add it.")] = None,
    limits: Annotated[Path | None, typer.Option(metavar="FILE", help="Gate on them, and add them.")] = None,
    tasks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Plan this task set with the run's overheads.")
    ] = None,
    overheads: Annotated[
        Path | None,
        typer.Option(metavar="RUN", help="With --tasks: take the overheads from this run, and add it."),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option("--with", metavar="PATH", help="Add what the experiment names; repeatable."),
    ] = None,
) -> None:
    baseline, overheads = (each and folder_of(each) for each in (baseline, overheads))
    request = evidence.Request(folder_of(run), baseline, limits, tasks, inputs or (), overheads)
    for remark in evidence.write(request, out):
        print(plain(remark))
