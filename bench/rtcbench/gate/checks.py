"""What the gate concludes, and how that reads as text and as JUnit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from rtcbench.present import Result, Row, Table, markup
from rtcbench.present.text import blocks, paragraph, plain

Kind = Literal["validity", "limit", "baseline", "warning"]


class Outcome(IntEnum):
    """From best to worst. SKIPPED is only for a default figure that the baseline itself cannot give."""

    SKIPPED = 0
    PASSED = 1
    UNPROVEN = 2
    FAILED = 3


# A check that is unproven is an error, so that no viewer shows it as a pass.
_RESULTS: dict[Outcome, Result] = {
    Outcome.FAILED: "failure",
    Outcome.UNPROVEN: "error",
    Outcome.PASSED: "passed",
    Outcome.SKIPPED: "skipped",
}
_WORDS: dict[Result, str] = {
    "failure": "FAILED",
    "error": "UNPROVEN",
    "passed": "passed",
    "skipped": "not compared",
}
_MOST_CHANGES = 30
_MOST_NAMED = 2


@dataclass(frozen=True)
class Finding:
    """One judgement and its reason. Among equal outcomes, the one with more `weight` is nearer to failing."""

    outcome: Outcome
    text: str
    weight: float = 0
    improved: bool = False


@dataclass(frozen=True)
class Check:
    """One figure of one scenario, held to its limit or to the baseline."""

    scenario: str
    kind: Kind
    figure: str
    finding: Finding

    @property
    def outcome(self) -> Outcome:
        return self.finding.outcome

    @property
    def title(self) -> str:
        return f"{self.figure} against the {self.kind}" if self.kind in ("limit", "baseline") else self.figure


@dataclass(frozen=True)
class Change:
    """Something in the environment that differs from the baseline's. None is absent or not recorded."""

    name: str
    old: str | None
    new: str | None

    @property
    def text(self) -> str:
        return f"{self.name}: {self.old or '(none)'} -> {self.new or '(none)'}"


@dataclass(frozen=True)
class Verdict:
    """Everything that the gate has to say. `label` must stand beside its figures.

    A strict gate has no `warnings`, since each is among its failed `checks`.
    Each check has a `scenario`, `title`, `outcome` and `finding.text`. `str` gives the command's text.
    """

    label: str
    method: str
    checks: tuple[Check, ...]
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def outcome(self) -> Outcome:
        """The worst of its checks'."""
        return max(check.outcome for check in self.checks)

    @property
    def passed(self) -> bool:
        """This is also its truth value."""
        return self.outcome == Outcome.PASSED

    def __bool__(self) -> bool:
        """So that `assert verdict` cannot pass a run that failed."""
        return self.passed

    def __str__(self) -> str:
        return text(self)


def worst(findings: Sequence[tuple[str, Finding]]) -> Finding:
    """The worst of the instances' findings, which names its instance if there are several."""
    name, finding = max(findings, key=lambda each: (each[1].outcome, each[1].weight))
    if len(findings) == 1:
        return finding
    alike = [each for each, other in findings if other.outcome == finding.outcome and each != name]
    also = ", ".join(alike) if len(alike) <= _MOST_NAMED else f"{len(alike)} more"
    others = f" (and {also})" if alike and finding.outcome > Outcome.PASSED else ""
    return replace(finding, text=f"{name}{others}: {finding.text}")


def refusal(reason: str) -> Verdict:
    """Stands for a gate that could not judge, so that no report of an earlier pass stays behind."""
    check = Check("(gate)", "validity", "usable input", Finding(Outcome.UNPROVEN, reason))
    return Verdict("no figures", "Nothing was checked.", (check,))


def tables(verdict: Verdict) -> list[Table]:
    """One for each scenario. A row's cells are a check's title, and the figure that it is about."""
    rows: dict[str, list[Row]] = {}
    for check in verdict.checks:
        cells = [check.title, "" if check.kind == "validity" else check.figure]
        row = Row(cells, check.finding.text, result=_RESULTS[check.outcome])
        rows.setdefault(check.scenario, []).append(row)
    notes = [verdict.method, *(f"Changed {change.text}" for change in verdict.changes), *_remarks(verdict)]
    return [Table(scenario, verdict.label, rows=each, notes=notes) for scenario, each in rows.items()]


def document(verdict: Verdict) -> bytes:
    """The verdict as JUnit XML: a suite for each scenario, and a test for each check."""
    return markup.junit("rtcbench gate", tables(verdict))


def text(verdict: Verdict, subject: str = "", everything: bool = False) -> str:
    """The verdict on `subject` for a terminal. Checks that passed are only counted, unless `everything`."""
    counts = Counter(_RESULTS[check.outcome] for check in verdict.checks)
    tally = [f"{counts[result]} {word.lower()}" for result, word in _WORDS.items() if counts[result]]
    if count := len(verdict.warnings):
        tally.append(f"{count} warning{'s' * (count > 1)}")
    headline = f"{_WORDS[_RESULTS[verdict.outcome]].upper()}: {', '.join(tally)} ({verdict.label})"
    heading = [*paragraph(headline), *filter(None, [plain(subject)]), *paragraph(verdict.method)]
    checks = (line for table in tables(verdict) for line in _scenario_lines(table, everything))
    return blocks([heading, checks, _context_lines(verdict, everything)])


def _scenario_lines(table: Table, everything: bool) -> Iterator[str]:
    results = {row.result for row in table.rows}
    word = next(word for key, word in _WORDS.items() if key in results)
    only_valid = results == {"passed"} and not any(row.cells[1] for row in table.rows)
    yield from paragraph(f"{table.title}: {'valid, and not checked' if only_valid else word}")
    skipped: dict[str, list[str]] = {}
    for row in table.rows:
        if row.result == "skipped":
            skipped.setdefault(row.remark, []).append(row.cells[1])
        elif everything or row.result != "passed":
            yield from paragraph(f"{_WORDS[row.result]} {row.cells[1]}".rstrip() + f": {row.remark}", "  ")
    for reason, figures in skipped.items():
        yield from paragraph(f"{_WORDS['skipped']}: {', '.join(figures)} ({reason})", "  ")


def _context_lines(verdict: Verdict, everything: bool) -> Iterator[str]:
    if shown := verdict.changes if everything else verdict.changes[:_MOST_CHANGES]:
        yield "Changed since the baseline:"
        yield from (line for change in shown for line in paragraph(change.text, "  "))
    if left_out := len(verdict.changes) - len(shown):
        yield f"  and {left_out} more, which --all lists"
    yield from (line for remark in _remarks(verdict) for line in paragraph(remark))


def _remarks(verdict: Verdict) -> list[str]:
    return [*verdict.notes, *(f"Warning: {warning}" for warning in verdict.warnings)]
