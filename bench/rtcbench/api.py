"""The Python API: run an experiment or load its results. Nothing here prints or exits.

Each function imports what it needs, so that bad input is refused without waiting for the data libraries.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rtcbench.errors import InputError, own_errors

if TYPE_CHECKING:
    import pandas as pd

    from rtcbench.analysis.series import Source
    from rtcbench.gate.checks import Verdict

StrPath = str | PathLike[str]


class Run:
    """The results in a run folder, or in the folders of its shards. `run` and `load` make one."""

    def __init__(self, folder: StrPath, *shards: StrPath) -> None:
        # Resolved now, so that neither a chdir nor a newer results/latest changes the run.
        self._paths = [Path(each).resolve() for each in (folder, *shards)]
        self.folder = Path(folder)

    def __repr__(self) -> str:
        return f"<rtcbench.Run {self.folder}>"

    @cached_property
    def source(self) -> "Source":
        """What the commands analyse. Its fields are no part of the API."""
        from rtcbench.analysis.load import load_all

        with own_errors():
            first, *others = load_all(self._paths)
        if others:
            raise InputError(f"{first.path} and {others[0].path} are not shards of one run; load each alone")
        return first

    @property
    def name(self) -> str:
        """The experiment's name."""
        return self.source.name

    @property
    def label(self) -> str:
        """What must stand beside each figure, such as `emulated, virtual clock, full profile`."""
        return self.source.label

    @property
    def valid(self) -> bool:
        """Whether the run finished, and every scenario of it is valid and has all its samples."""
        return self.source.valid

    def samples(self, *, partial: bool = False) -> "pd.DataFrame":
        """A row for each job: `scenario`, `cell`, `repetition`, `instance` and the CSVs' columns.

        All rows are held in memory, and a counter is NaN where it was not counted.
        Raises RunError if the run is invalid or incomplete, unless `partial` asks for the valid part.
        """
        from rtcbench.analysis import frames

        if not partial:
            frames.require_whole(self.source)
        return frames.samples(self.source)

    def summary(self) -> "pd.DataFrame":
        """A row for each instance, repetition and metric, with the keys of `summary --json`.

        A figure that cannot be given is NaN.
        """
        from rtcbench.analysis import frames

        return frames.summary(self.source)

    def gate(
        self,
        baseline: "Run | StrPath | Sequence[Run | StrPath]" = (),
        limits: StrPath | None = None,
        *,
        strict: bool = False,
    ) -> "Verdict":
        """The verdict of `rtcbench gate`. Raises InputError if there can be none."""
        from rtcbench.gate.judge import gate

        given = [baseline] if isinstance(baseline, Run | str | PathLike) else baseline
        baselines = [each.source if isinstance(each, Run) else each for each in given]
        with own_errors():
            return gate(self.source, baselines, limits, strict)


class Comparison:
    """What `rtcbench compare` says. `str` gives its text."""

    def __init__(self, a: "Run | StrPath", b: "Run | StrPath") -> None:
        from rtcbench.analysis.comparison import Part, compare, pick
        from rtcbench.report import comparison

        with own_errors():
            parts = [Part(x.source, x.source.pools) if isinstance(x, Run) else pick(str(x)) for x in (a, b)]
            self._found, self._show = compare(*parts), comparison
        if self.valid and not self._found.pairs:
            names = " against ".join(", ".join(pool.name for pool in part.pools[:10]) for part in parts)
            raise InputError(f"the two have nothing in common: {names}. Pick parts, as RUN:SCENARIO")

    @property
    def valid(self) -> bool:
        """Whether every scenario of both sides is valid."""
        return self._found.valid

    def __str__(self) -> str:
        return self._show.text(self._found)

    def markdown(self) -> str:
        """As `compare --markdown` prints it."""
        return self._show.for_pull_request(self._found)

    def as_dict(self) -> dict[str, Any]:
        """With the keys of `compare --json`."""
        return self._show.document(self._found)


def compare(a: "Run | StrPath", b: "Run | StrPath") -> Comparison:
    """B against A. A path may end in :SCENARIO[/CELL]. Raises InputError if they have nothing in common."""
    return Comparison(a, b)


def load(folder: StrPath, *shards: StrPath) -> Run:
    """Open a run folder, with its other shards if it has any. Raises InputError if it cannot be read."""
    loaded = Run(folder, *shards)
    _ = loaded.source
    return loaded


def run(
    experiment: StrPath,
    out: StrPath | None = None,
    *,
    target: StrPath = "qemu",
    image: StrPath = "quick",
    clock: Literal["virtual", "host"] | None = None,
    overrides: Sequence[str] = (),
    only: Sequence[str] = (),
    resume: bool = False,
    shard: str | None = None,
    report: bool = True,
    label: str | None = None,
    commit: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Run:
    """Run an experiment file or a preset, as `rtcbench run` does. `overrides` is its --set.

    `report=False` writes no page, and `progress` is called with each line of progress.
    Raises InputError for what cannot be begun, and RunError for a run that ended early or with an invalid
    scenario. What had finished is kept, for `load` or `resume`.
    """
    from rtcbench.runner.request import Options, run_experiment

    if isinstance(overrides, str) or isinstance(only, str):
        raise InputError("overrides and only each take a list of texts, not one text")
    if clock not in ("virtual", "host", None):
        raise InputError(f"clock: expected virtual or host, found {clock!r}")
    options = Options(
        target=str(target),
        image=str(image),
        clock=clock,
        overrides=overrides,
        only=only,
        out=None if out is None else Path(out),
        resume=resume,
        shard=shard,
        report=report,
        label=label,
        commit=commit,
    )
    return Run(run_experiment(str(experiment), options, progress).folder)
