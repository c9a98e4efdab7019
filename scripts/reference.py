"""Write the manual's reference pages from the source. `make docs` runs this."""

import ast
import importlib
import inspect
import itertools
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from typer.models import ArgumentInfo

import rtcbench
from rtcbench import cli, schema
from rtcbench.agent.settings.catalogue import SETTINGS, Setting
from rtcbench.report.plots import PLOTS
from rtcbench.runfolder.model import Record, RunRecord

TOP = Path(__file__).resolve().parents[1]
TARGET = TOP / "bench/target"
SCRIPTS = TOP / "meta-rtcontainers/files/rootfs/usr/bin"

_NOTE = "`make docs` writes this page, so change the source and not the page."
_STATUS = """| Exit status | Meaning |
|---|---|
| 0 | Done, or passed |
| 1 | The gate failed, a task set or a deployment was rejected, or a check found a fault |
| 2 | Bad input or usage |
| 3 | The run is invalid or incomplete. Missed deadlines are a result, and do not make it so |"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(re.sub(r"([|<])", r"\\\1", cell).replace("\n", " ") for cell in cells) + " |"


def _table(title: str, *heads: str) -> Iterator[str]:
    yield from ("", title, "", _row(*heads), "|---" * len(heads) + "|")


def _doc(thing: object) -> str:
    return " ".join((thing.__doc__ or "").split())


def commands() -> Iterator[str]:
    yield from ("# Commands", "", f"`rtcbench --version` prints the version. {_NOTE}", "", _STATUS)
    for name, text in cli.COMMANDS.items():
        yield from _table(f"## {name}\n\n{text}", "Argument or option", "Default", "Meaning")
        function = importlib.import_module(f"rtcbench.cli.{name}").command
        for each in inspect.signature(function, eval_str=True).parameters.values():
            kind, about = get_args(each.annotation)
            if isinstance(about, ArgumentInfo):
                written = about.metavar or each.name.upper()
            else:
                flag = about.default if isinstance(about.default, str) else f"--{each.name.replace('_', '-')}"
                written = f"{flag} {about.metavar or ''}".strip()
            default = (
                "Required" if each.default is each.empty else f"`{each.default}`" if each.default else ""
            )
            choices = ", ".join(f"`{word}`" for word in _choices(kind))
            yield _row(f"`{written}`", default, f"{about.help or ''} {choices}".strip())


def _choices(kind: object) -> Iterator[str]:
    for inner in get_args(kind):
        yield from [inner] if isinstance(inner, str) else _choices(inner)


def _values(node: Any, kind: str) -> Iterator[str]:
    """The sections and the fixed words that a key takes."""
    if not isinstance(node, dict):
        return
    if "$ref" in node and (name := node["$ref"].rpartition("/")[2]) != "Sweep":
        yield f"[{name}](#{kind}-{name.lower()})"
    yield from (f"`{word}`" for word in node.get("enum", ()) if isinstance(word, str))
    for inner in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
        yield from _values(inner, kind)


def keys() -> Iterator[str]:
    yield from (
        "# Keys of the input files",
        "",
        f"[Editing input files](experiments.md#editing-input-files) has the forms of values. {_NOTE}",
    )
    for kind in schema.KINDS:
        root = schema.schema(kind)
        for title, node in [(f"## The {kind} file", root), *root.get("$defs", {}).items()]:
            if title == "Sweep" or "properties" not in node:  # a sweep repeats a scenario's keys
                continue
            heading = title if node is root else f"### {kind}: {title}"
            yield from _table(heading, "Key", "Default", "Takes", "Meaning")
            for key, value in node["properties"].items():
                default = "Required" if key in node.get("required", ()) else ""
                if "default" in value:
                    given = value["default"]
                    default = f"`{given if isinstance(given, str) else json.dumps(given)}`"
                yield _row(
                    f"`{key}`", default, ", ".join(dict.fromkeys(_values(value, kind))), value["description"]
                )


def programs() -> Iterator[str]:
    yield from ("# Programs on the target", "", f"This is what each prints for `--help`. {_NOTE}")
    texts = [
        "".join(map(ast.literal_eval, re.findall(r'(?m)^\t(".*");?$', source)))
        for path in ("rt-monitor/options.c", "rt-admit/client.c", "rt-handover/steer.c", "rt-handover/loop.c")
        for source in re.findall(r'(?s)\t"Usage: .*?";\n', (TARGET / path).read_text())
    ]
    texts += [re.findall(r"(?s)USAGE='(.*?)'", path.read_text())[0] for path in sorted(SCRIPTS.iterdir())]
    for text in texts:
        yield from (
            "",
            f"## {text.split()[1]}",
            "",
            "```text",
            text.removesuffix("Workloads:\n").strip(),
            "```",
        )


def catalogue() -> Iterator[str]:
    yield from ("# Catalogue", "", f"These come with rtcontainers, and are chosen by name. {_NOTE}")
    yield from _table("## Presets", "Name", "What it runs")
    for path in sorted(TOP.glob("conf/experiments/*.yaml")):
        yield _row(f"`{path.stem}`", yaml.safe_load(path.read_text())["description"].strip())
    yield from _table("## Workloads", "Name", "One job", "Largest size", "Under EVL", "In a guest")
    for line in re.findall(r"(?m)^WORKLOAD\((.*)\)", (TARGET / "rt-monitor/workloads.def").read_text()):
        name, source, *_, largest, needs = re.split(r", +", line)
        code = (TARGET / f"rt-monitor/workload_{source}.c").read_text()
        job = re.findall(rf'(?:workload_{name}|SYMBOL) = {{\s*\.help = "(.*)"', code)[0]
        works = ("No" if need in needs else "Yes" for need in ("SYSTEM_CALLS", "FILES"))
        yield _row(f"`{name}`", job.replace("--size", "`size`"), f"{int(largest):,}", *works)
    yield from _table("## Settings", "Name", "Kernel arguments", "Effect")
    for name, setting in SETTINGS.items():
        written = f"`{name}={setting.value.example}`" if setting.value else f"`{name}`"
        yield _row(written, " ".join(f"`{each}`" for each in setting.arguments), _effect(setting))
    yield from _table("## Plots", "Name", "Section", "Shows")
    for plot in PLOTS:
        draw = getattr(plot.draw, "draw", plot.draw)
        yield _row(f"`{plot.name}`", plot.section, _doc(getattr(draw, "func", draw)))
    yield from _table("## Fragments for kas", "File in `kas/`", "Effect")
    for path in sorted(TOP.glob("kas/*.yml")):
        comment = itertools.takewhile(lambda line: line.startswith("#"), path.read_text().splitlines())
        yield _row(f"`{path.name}`", " ".join(line.removeprefix("# ") for line in comment))


def _effect(setting: Setting) -> str:
    default = setting.value and setting.value.default
    return (
        setting.about
        + f" By default `{default}`." * bool(default)
        + " It needs a CPU besides the real-time ones." * setting.isolates
        + " Only on x86." * setting.x86
    )


def records() -> Iterator[str]:
    yield from (
        "# The fields of run.json",
        "",
        f"It is the record of [a run folder](run-folder.md). {_NOTE}",
        "",
    )
    yield "What was asked for has the name of its [key](keys.md), with `_ns` after a duration's."
    kinds: list[type[Record]] = [RunRecord]
    for kind in kinds:
        own = [each for each in kind.mro() if issubclass(each, Record) and each is not Record]
        described = {name: text for each in own for name, text in _field_docs(each)}
        about = [
            _doc(each) for each in own if each is kind or each.__name__ == f"{kind.__name__[:-6]}Outcome"
        ]
        yield from _table(f"## {kind.__name__}\n\n{' '.join(about)}".strip(), "Field", "Holds", "Content")
        for name, field in kind.model_fields.items():
            inner = [*_records_in(field.annotation)]
            kinds += [each for each in inner if each not in kinds]
            links = (f"[{each.__name__}](#{each.__name__.lower()})" for each in inner)
            plain = re.sub(r"^<class '(.*)'>$|typing\.", r"\1", str(field.annotation))
            plain = re.sub(r"Annotated\[(\w+), .*?\)\]", r"\1", plain)
            yield _row(f"`{name}`", ", ".join(links) or plain, described.get(name, ""))


def _records_in(annotation: object) -> Iterator[type[Record]]:
    if inner := get_args(annotation):
        yield from itertools.chain(*map(_records_in, inner))
    elif isinstance(annotation, type) and issubclass(annotation, Record):
        yield annotation


def _field_docs(kind: type) -> Iterator[tuple[str, str]]:
    for name, text in re.findall(r'(?m)^    (\w+): .*\n    """([^"]*)"""', inspect.getsource(kind)):
        yield name, " ".join(text.split())


def api() -> Iterator[str]:
    yield from ("# The names of the Python API", "", f"[Python](python.md) has an example. {_NOTE}")
    for name in sorted(rtcbench.__all__, key=lambda name: name[0].isupper()):
        thing = getattr(rtcbench, name)
        yield from ("", f"## rtcbench.{name}" + "()" * inspect.isfunction(thing), "")
        yield f"`{name}{_parameters(thing)}`\n\n" * inspect.isfunction(thing) + _doc(thing)
        for member, value in vars(thing).items():
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                yield from ("", f"- `{member}{_parameters(value)}`: {_doc(value)}")


def _parameters(function: object) -> str:
    if not inspect.isfunction(function):
        return ""
    given = inspect.signature(function).parameters
    plain = (each.replace(annotation=each.empty) for name, each in given.items() if name != "self")
    return re.sub("<function .*?0x[0-9a-f]+>", "...", str(inspect.Signature([*plain])))


if __name__ == "__main__":
    for page in (commands, keys, programs, catalogue, records, api):
        Path(sys.argv[1], f"{page.__name__}.md").write_text("\n".join(page()) + "\n")
