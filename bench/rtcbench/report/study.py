"""A run beside the study that it repeats: what it set out to show, and the figures that were published."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from itertools import product

from rtcbench import userfile
from rtcbench.analysis.intervals import Statistic
from rtcbench.analysis.notation import TOO_FEW, UNKNOWN
from rtcbench.analysis.series import Pool, Source
from rtcbench.present import Row, Table
from rtcbench.report.view import View
from rtcbench.resources import CONF
from rtcbench.runfolder.model import Environment
from rtcbench.userfile import UserModel

_UNJUDGED = (
    "These are the claims in the experiment's file. rtcbench does not judge whether this run bears them out."
)

FOLDER = CONF / "published"
_BARE = {"bare": 1}
_HEADS = ("Scenario", "Measured by", "Median", "Mean", "SD", "p99", "Observed max", "Mean over bare")
VIRTUAL = (
    "The virtual clock counts instructions, so this run's milliseconds are not comparable with the paper's. "
    "Compare only the ratios to bare, and the growth with the number of containers."
)


class Published(UserModel):
    """One case's milliseconds, as text, since a source may give a list or a rough value."""

    modes: dict[str, int]
    """How many instances ran in each mode."""
    median: str = UNKNOWN
    mean: str = UNKNOWN
    sd: str = UNKNOWN
    p99: str = UNKNOWN
    maximum: str = UNKNOWN


class Platform(UserModel):
    """What a study measured on."""

    name: str
    board: str | None = None
    """A part of the board's name. Without it, the platform is an emulator on its host's clock."""
    caution: str | None = None
    cases: tuple[Published, ...]

    def compares_with(self, place: Environment) -> bool:
        """The virtual clock is like no platform, so it gets them all, for their ratios."""
        if place.emulated:
            return place.clock == "virtual" or not self.board
        return bool(self.board and self.board.lower() in (place.board or "").lower())


class Publication(UserModel):
    """A study's execution times of one workload, on one core and with no load."""

    workload: str
    size: int
    notes: tuple[str, ...]
    platforms: tuple[Platform, ...]

    def modes(self, pool: Pool) -> dict[str, int] | None:
        """The scenario's instances in each mode. None unless it did the study's work as the study did."""
        first = pool.records[0]
        work = {(each.task.workload, each.task.size) for each in first.instances}
        cpus = {each.task.cpu for each in first.instances}
        alike = work == {(self.workload, self.size)} and len(cpus) == 1 and None not in cpus
        if not (pool.valid and alike) or first.loads or first.aggressors:
            return None
        return dict(Counter(each.mode for each in first.instances))


def finding_tables(view: View) -> Iterator[Table]:
    for source in view.sources:
        if not source.run or not (findings := source.run.experiment.get("findings")):
            continue
        rows = []
        for finding in findings:
            lack = source.run.environment.emulated and finding.get("not_emulated")
            here = f"Emulation cannot show this. {lack}" if lack else finding.get("see") or UNKNOWN
            rows.append(Row([finding["claim"], here], alarm=bool(lack)))
        title = "What to look for"
        if hidden := sum(row.alarm for row in rows):
            title = f"Emulation cannot show {hidden} of these {len(rows)} findings"
        yield Table(
            title, view.label([source]), ["Finding", "In this report"], rows, [_UNJUDGED], words=2, prose=True
        )


def tables(view: View) -> Iterator[Table]:
    """Each publication of which a run repeats some case."""
    publications = [userfile.load(Publication, path) for path in sorted(FOLDER.glob("*.yaml"))]
    for source, study in product(view.sources, publications):
        if source.run and (table := _beside(view, source, source.run.environment, study)).rows:
            yield table


def _beside(view: View, source: Source, place: Environment, study: Publication) -> Table:
    platforms = [each for each in study.platforms if each.compares_with(place)]
    ratios = {
        each.pool: cost.ratio.value
        for each in view.overheads(source)
        for cost in each.costs
        if cost.ratio
        and cost.statistic == Statistic("exec")
        and each.bare
        and study.modes(each.bare) == _BARE
    }
    rows = []
    for pool in source.pools:
        modes = study.modes(pool)
        if theirs := [
            _theirs(each, case) for each in platforms for case in each.cases if case.modes == modes
        ]:
            rows += [_ours(source, pool, ratios.get(pool)), *theirs]
    notes = [VIRTUAL] * (place.clock == "virtual") + [each.caution for each in platforms if each.caution]
    if any(cell.endswith(TOO_FEW) for row in rows for cell in row.cells[2:]):
        notes.append(f"{TOO_FEW} marks a percentile that rests on too few samples.")
    title = f"Execution time of {study.workload} {study.size:,} (ms)"
    return Table(title, view.label([source]), _HEADS, rows, [*notes, *study.notes], words=2)


def _ours(source: Source, pool: Pool, ratio: float | None) -> Row:
    whole = pool.distribution("exec")
    median, p99 = (
        _milliseconds(found.value_ns) + TOO_FEW * found.too_few if found else UNKNOWN
        for found in map(whole.percentile, (50, 99))
    )
    mean, stddev, maximum = map(_milliseconds, (whole.mean_ns, whole.stddev_ns, whole.max_ns))
    over_bare = f"{ratio:.3f}×" if ratio else UNKNOWN
    return Row([pool.name, f"this run, {source.label}", median, mean, stddev, p99, maximum, over_bare])


def _theirs(platform: Platform, case: Published) -> Row:
    bare = next((each for each in platform.cases if each.modes == _BARE), case)
    ratios = UNKNOWN
    # A rough or missing mean gives no ratio.
    with contextlib.suppress(ValueError):
        if case is not bare:
            ratios = ", ".join(f"{float(mean) / float(bare.mean):.3f}×" for mean in case.mean.split(","))
    return Row(["", platform.name, case.median, case.mean, case.sd, case.p99, case.maximum, ratios])


def _milliseconds(value_ns: float | None) -> str:
    return UNKNOWN if value_ns is None else f"{value_ns / 1e6:.4f}"
