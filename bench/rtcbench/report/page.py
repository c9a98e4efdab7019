"""The HTML page: one file that needs no network.

Its charts are the JSON that plotly.js draws. No user's text goes into a template field of theirs.
"""

import base64
import hashlib
import html
import json
import math
import zlib
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

from rtcbench.analysis.series import METRIC_NAMES
from rtcbench.analysis.validity import incomparable
from rtcbench.errors import InputError
from rtcbench.present import markup
from rtcbench.present.markup import visible
from rtcbench.report import markdown, outline, plots
from rtcbench.report.chart import (
    DIVERGING,
    GREY,
    GRID,
    INK,
    Axis,
    Bars,
    Box,
    Cells,
    Chart,
    Line,
    Mark,
    Numbers,
    short,
)
from rtcbench.report.verdict import verdicts
from rtcbench.report.view import View

_ASSETS = Path(__file__).with_name("assets")
# These become one module, so each may use what an earlier one defines.
_SCRIPTS = ("state.js", "tables.js", "figures.js", "page.js")

Json = dict[str, Any]

_STEPS = {"until": "hv", "since": "vh", None: "linear"}
_SYMBOLS = {"tick": "line-ns-open", None: "circle"}
_LINE_PX, _ROW_PX, _PLOT_PX = 16, 34, 320


def render(view: View) -> str:
    figures = list(plots.draw(view))
    sections = [
        (
            section,
            [markup.html(table) for table in section.tables(view)],
            [each for each in figures if each.plot.section == section.title],
        )
        for section in outline.SECTIONS
    ]
    data = {
        "figures": {drawn.name: drawn for drawn in figures},
        "markdown": markdown.render(view),
        "plotly": (library := _plotly_js() if figures else ""),
    }
    text = json.dumps(data, default=_charts, separators=(",", ":"), allow_nan=False)
    # A large sweep repeats the same layout hundreds of times, and packs to a fraction of its size.
    packed = zlib.compress(text.encode(), level=4)
    own = "\n".join((_ASSETS / name).read_text("utf-8") for name in _SCRIPTS)
    template = markup.templates(_ASSETS).get_template("page.html")
    return template.render(
        title=outline.title(view),
        verdicts=view.once(verdicts, view),
        incomparable=incomparable(view.sources),
        metrics={metric: METRIC_NAMES[metric] for metric in view.metrics},
        sections=[each for each in sections if each[1] or each[2] or each[0].if_empty],
        data=base64.b64encode(packed).decode(),
        digest=zlib.crc32(packed),
        script=own,
        hashes=[base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in (library, own)],
    )


def _charts(drawn: plots.Figure) -> list[Json]:
    """Made while they are written, so that only one figure's are held at a time."""
    return [
        {"file": name, **figure(chart, drawn.plot.half)} for name, chart in plots.file_names(drawn).items()
    ]


def _plotly_js() -> str:
    """Read from the package's folder: importing plotly.offline takes longer than most whole reports."""
    package = find_spec("plotly")
    if not package or not package.origin:
        raise InputError("the page embeds Plotly, which is not installed. Run `pip install plotly`.")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


def for_plotly(text: str) -> str:
    """Plotly reads tags, entities, %{fields} and $formulas$ in any label."""
    return html.escape(visible(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def figure(chart: Chart, half: bool) -> Json:
    """`data` and `layout`, for a whole or half the page's width."""
    small_print = chart.small_print(72 if half else 150)
    top = 54 + _LINE_PX * len(small_print)
    entries = sum(bool(mark.name) for mark in chart.marks if isinstance(mark, Line | Bars))
    inner = max(130, _ROW_PX * len(chart.y.ticks or ())) if chart.rows else max(_PLOT_PX, 20 * entries)
    dotted = any(isinstance(mark, Line) and mark.thin and not mark.dash for mark in chart.marks)
    layout = {
        "height": top + inner + 60,
        "margin": {"t": top, "b": 60, "l": 70, "r": 24},
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "title": {
            "text": for_plotly(chart.heading),
            "font": {"size": 14 if half else 16, "weight": 600},
            "subtitle": {
                "text": "<br>".join([*map(for_plotly, small_print), " "]),
                "font": {"size": 12, "color": GREY},
            },
            **{"x": 0, "y": 1, "yanchor": "top", "pad": {"t": 18, "l": 16}},
        },
        "xaxis": _axis(chart.x),
        "yaxis": _axis(chart.y),
        "showlegend": bool(entries),
        "legend": {"tracegroupgap": 0, "itemsizing": "constant" if dotted else "trace"},
        "barmode": "overlay",
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": INK}},
    }
    for key, axis, rows in (("xaxis", chart.x, False), ("yaxis", chart.y, chart.rows)):
        if axis.ticks and not axis.log:
            ends = [-0.5, len(axis.ticks) - 0.5]
            layout[key] = _axis(axis) | {
                "range": ends[::-1] if rows else ends,
                "showgrid": False,
                "ticklabelstandoff": 5,
                "ticks": "",
            }
    traces = [trace for mark in chart.marks for trace in _traces(mark, chart)]
    entry_numbers = accumulate(int(trace.get("showlegend", False)) for trace in traces)
    data = [trace | {"legendgroup": str(number)} for trace, number in zip(traces, entry_numbers, strict=True)]
    return {"data": data, "layout": layout}


def _axis(axis: Axis) -> Json:
    spec: Json = {
        "title": {"text": for_plotly(axis.title), "standoff": 10},
        "type": "log" if axis.log else "linear",
        "rangemode": "tozero" if axis.from_zero else "normal",
        # With more, Plotly crowds all nine labels into each decade.
        "nticks": 5 if axis.log else 0,
        "gridcolor": GRID,
        "linecolor": GREY,
        "ticks": "outside",
        "zeroline": False,
        "automargin": True,
        "exponentformat": "none",
        "separatethousands": True,
        "minorloglabels": "complete",
    }
    if axis.percent and axis.log:
        shares = {10.0**-power: f"{10.0 ** (2 - power):.{max(power - 2, 0)}f}%" for power in range(11)}
        spec |= {"tickvals": list(shares), "ticktext": list(shares.values()), "hoverformat": ".3~p"}
    if axis.percent:
        spec |= {"tickformat": ".3~p"}
    if axis.ticks:
        ticks = axis.spaced_ticks()
        spec |= {"tickvals": list(ticks), "ticktext": list(map(for_plotly, ticks.values()))}
    return spec


def _traces(mark: Mark, chart: Chart) -> list[Json]:
    match mark:
        case Line():
            return [_line(mark)]
        case Bars():
            return [_bars(mark, chart)]
        case Box():
            return _box(mark, chart)
        case Cells():
            return [_cells(mark, chart)]


def _legend(mark: Line | Bars) -> Json:
    spec = {"name": for_plotly(short(mark.name)), "showlegend": bool(mark.name), "hoverinfo": "x+y+name"}
    if mark.hints:
        spec |= {
            "hovertext": list(map(for_plotly, mark.hints)),
            "hoverinfo": "text" + "+name" * bool(mark.name),
        }
    return spec | {"hoverlabel": {"namelength": -1}}


def _line(line: Line) -> Json:
    return _legend(line) | {
        "type": "scatter",
        "x": _trimmed(line.x),
        "y": _trimmed(line.y),
        "mode": "markers"
        if not line.dash or len(line.x) == 1
        else "lines+markers"
        if line.symbol
        else "lines",
        "line": {
            "color": line.colour,
            "width": 1 if line.thin else 1.8,
            "dash": line.dash or "solid",
            "shape": _STEPS[line.step],
            "simplify": False,
        },
        "marker": {
            "color": line.colour,
            "size": 4 if line.thin else 7,
            "symbol": _SYMBOLS.get(line.symbol, line.symbol),
        },
    }


def _bars(bars: Bars, chart: Chart) -> Json:
    along, across = "xy" if chart.rows else "yx"
    return _legend(bars) | {
        "type": "bar",
        "orientation": "h" if chart.rows else "v",
        along: _trimmed(bars.lengths),
        across: _trimmed(bars.places),
        "width": bars.width,
        "marker": {"color": bars.colour},
    }


def _box(box: Box, chart: Chart) -> list[Json]:
    along, across = "xy" if chart.rows else "yx"
    parts = zip(("lowerfence", "q1", "median", "q3", "upperfence"), box.values, strict=True)
    shape = {
        "type": "box",
        "orientation": "h" if chart.rows else "v",
        across: [box.place],
        **{key: [value] for key, value in parts},
        "width": 0.55,
        "line": {"color": box.colour, "width": 1.6},
        "hoverinfo": "skip",
    }
    # Plotly's own hint would call the upper whisker the maximum, so unseen points carry ours.
    hint = {
        "type": "scatter",
        "mode": "markers",
        along: list(box.values),
        across: [box.place] * len(box.values),
        "marker": {"opacity": 0, "color": box.colour},
        "hovertext": for_plotly(box.hint),
        "hoverinfo": "text",
    }
    return [each | {"showlegend": False} for each in (shape, hint)]


def _cells(cells: Cells, chart: Chart) -> Json:
    assert chart.x.ticks
    return {
        "type": "heatmap",
        "z": cells.shades,
        "text": cells.texts,
        "texttemplate": "%{text}" if cells.show_texts else "",
        "textfont": {"color": INK, "size": 12},
        # Names that have no tick on a crowded axis must still show under the pointer.
        "customdata": [list(map(for_plotly, chart.x.ticks.values()))] * len(cells.shades),
        "hovertemplate": "%{customdata}, %{y}: %{text}<extra></extra>",
        "zmin": -1,
        "zmax": 1,
        "xgap": 2 if cells.show_texts else 0,
        "ygap": 2,
        "colorscale": list(zip((0, 0.5, 1), DIVERGING, strict=True)),
        "colorbar": {
            "tickvals": list(cells.scale),
            "ticktext": list(cells.scale.values()),
            "thickness": 12,
            "outlinewidth": 0,
        },
    }


def _trimmed(numbers: Numbers) -> Numbers:
    """Without the digits of a share that no screen could show. Times and counts stay exact."""
    return [
        round(each, 4 - math.floor(math.log10(each))) if each and 0 < each < 1 else each for each in numbers
    ]
