"""A comparison in words, tables and JSON. The command, the report and the Python API all show this."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rtcbench.analysis import notation
from rtcbench.analysis.comparison import CONFIG, MAXIMUM, Comparison, Figure, Pair, Part, compare
from rtcbench.analysis.series import METRIC_NAMES, Metric
from rtcbench.present import Row, Table
from rtcbench.present.markup import for_markdown, markdown
from rtcbench.present.text import blocks, lines, paragraph
from rtcbench.report.view import View

_NOTE = "A ratio is B over A, with its 95% confidence interval. A maximum is one sample, and has none."
_MOST_FUNCTIONS = 10
_MOST_OPTIONS = 100
_NOTABLE = 0.01
_WORDS = {"p50": "at the median", "mean": "on average", "p99": "at p99"}


def verdict(pair: Pair) -> str:
    """By its first metric, and any other that moved. A difference counts if its interval leaves out 1."""
    sentences: list[str] = []
    for metric in dict.fromkeys(each.metric for each in pair.figures):
        known = {each.statistic: each for each in pair.figures if each.metric == metric}
        chosen = [known[name] for name in ("p50" if "p50" in known else "mean", "p99") if name in known]
        if not sentences or any(each.ratio and abs(each.ratio.value - 1) >= _NOTABLE for each in chosen):
            said = ", and ".join(map(_judged, chosen or [*known.values()][:1]))
            sentences.append(f"B's {METRIC_NAMES[metric].lower()} is {said}.")
    return f"{pair.name}: {' '.join(sentences)}"


def _judged(figure: Figure) -> str:
    where = _WORDS.get(figure.statistic, "at its maximum")
    if figure.a_ns == figure.b_ns:
        return f"the same {where}"
    word = "lower" if figure.b_ns < figure.a_ns else "higher"
    if not figure.ratio:
        return f"{abs(figure.b_ns - figure.a_ns) / 1000:.3f} µs {word} {where}"
    if not (ends := figure.ratio.interval):
        return f"{figure.ratio.value:.3f}× A's {where}, which may be chance"
    if ends[0] <= 1 <= ends[1]:
        return f"not shown to differ {where}"
    return f"{abs(figure.ratio.value - 1):.1%} {word} {where}"


def _label(found: Comparison) -> str:
    return "; ".join(
        f"{letter} is {part.name}: {part.source.label}" for letter, part in (("A", found.a), ("B", found.b))
    )


def _functions(found: Comparison, pair: Pair) -> Table:
    differing = [each for each in pair.functions if each.a != each.b][:_MOST_FUNCTIONS]
    sums = (sum(each.a for each in pair.functions), sum(each.b for each in pair.functions))
    rows = [
        Row([name, f"{a:,.0f}", f"{b:,.0f}", f"{b - a:+,.0f}"]) for name, a, b in (*differing, ("all", *sums))
    ]
    heads, note = ["function", "A", "B", "B less A"], "Each is the median of instructions in a wake-up."
    return Table(f"Where the wake-ups of {pair.name} differ", _label(found), heads, rows, [note])


def sheets(found: Comparison) -> Iterator[Table]:
    yield from (_functions(found, pair) for pair in found.pairs if pair.functions)
    for metric, title in METRIC_NAMES.items():
        rows = [
            Row(
                [
                    f"{pair.name}, {each.statistic}",
                    *map(notation.microseconds, (each.a_ns, each.b_ns)),
                    _ratio(each),
                ]
            )
            for pair in found.pairs
            for each in pair.figures
            if each.metric == metric
        ]
        if rows:
            yield Table(
                title, _label(found), ["figure", "A µs", "B µs", "ratio"], rows, [_NOTE], metric=metric
            )


def _ratio(figure: Figure) -> str:
    if not figure.ratio:
        return notation.UNKNOWN
    return f"{figure.ratio.value:.3f}×" if figure.statistic == MAXIMUM else notation.ratio(figure.ratio)


def _differences(found: Comparison) -> Table:
    options = [each for each in found.differences if each[0].startswith(CONFIG)]
    shown = [each for each in found.differences if not each[0].startswith(CONFIG)]
    if len(options) > _MOST_OPTIONS:
        in_a, in_b = (f"{sum(each[side] is not None for each in options):,} set" for side in (1, 2))
        options = [(f"{len(options):,} options of the kernel, which `compare --json` lists", in_a, in_b)]
    rows = [
        Row([key, *("(none)" if each is None else str(each) for each in sides)])
        for key, *sides in (*shown, *options)
    ]
    return Table("What differs", "", ["Key", "A", "B"], rows, words=3)


def _sameness(found: Comparison) -> str:
    if found.a.source.run and found.b.source.run:
        return "Nothing that is recorded differs."
    return "What differs cannot be told, since only a run folder records its system."


def text(found: Comparison) -> str:
    differences = (
        line
        for row in _differences(found).rows
        for line in paragraph("{}: {} -> {}".format(*row.cells), "  ")
    )
    return blocks(
        [
            paragraph(_label(found)),
            (line for each in found.warnings for line in paragraph(f"Warning: {each}")),
            (line for pair in found.pairs for line in paragraph(verdict(pair))),
            ["What differs, from A to B:", *differences] if found.differences else [_sameness(found)],
            *map(lines, sheets(found)),
        ]
    )


def for_pull_request(found: Comparison) -> str:
    # Every line starts with our own words, so that no name can open a list or a heading.
    remarks = [f"- **Warning**: {for_markdown(each)}" for each in found.warnings]
    remarks += [f"- In {for_markdown(verdict(pair))}" for pair in found.pairs]
    differences = markdown(_differences(found)) if found.differences else _sameness(found)
    return "\n\n".join(
        [for_markdown(_label(found)), "\n".join(remarks), differences, *map(markdown, sheets(found))]
    )


def document(found: Comparison) -> dict[str, Any]:
    functions = [{"scenario": pair.name, **each._asdict()} for pair in found.pairs for each in pair.functions]
    functions.sort(key=lambda each: -abs(each["b"] - each["a"]))
    return {
        **{
            key: {"source": str(p.source.path), "label": p.source.label}
            for key, p in (("a", found.a), ("b", found.b))
        },
        "verdicts": [*map(verdict, found.pairs)],
        "pairs": [_entry(pair, each) for pair in found.pairs for each in pair.figures],
        "differences": [{"key": key, "a": a, "b": b} for key, a, b in found.differences],
        "warnings": found.warnings,
        **({"functions": functions} if functions else {}),
    }


def _entry(pair: Pair, figure: Figure) -> dict[str, Any]:
    low, high = (figure.ratio and figure.ratio.interval) or (None, None)
    return {
        **{key: getattr(pair.b, key) for key in ("scenario", "cell", "task")},
        "against": pair.a.name,
        "metric": figure.metric,
        "statistic": figure.statistic,
        "a_us": figure.a_ns / 1000,
        "b_us": figure.b_ns / 1000,
        "ratio": figure.ratio and {"value": figure.ratio.value, "low": low, "high": high},
    }


def tables(view: View) -> Iterator[Table]:
    """Of a report's sources, if there are just two."""
    if len(view.sources) != 2 or not (found := view.once(_of_two, view)).pairs:
        return
    notes = [*found.warnings, *[_sameness(found)] * (not found.differences)]
    for metric in view.metrics:
        pairs = (_under(metric, pair) for pair in found.pairs)
        if rows := [Row([verdict(pair)]) for pair in pairs if pair.figures]:
            yield Table("Which is faster", _label(found), ["Verdict"], rows, notes, metric=metric, prose=True)
    if found.differences:
        yield _differences(found)
    yield from sheets(found)


def _under(metric: Metric, pair: Pair) -> Pair:
    """The page opens on the first metric, so that has the whole verdict."""
    own = [each for each in pair.figures if each.metric == metric]
    return pair if own[:1] == pair.figures[:1] else replace(pair, figures=own)


def _of_two(view: View) -> Comparison:
    return compare(*(Part(source, source.pools) for source in view.sources))
