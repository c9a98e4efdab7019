"""Write docs/commands.md and docs/keys.md from the command line and the schemas. `make docs` runs this."""

import importlib
import inspect
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from typer.models import ArgumentInfo

from rtcbench import cli, schema

_NOTE = "`make docs` writes this page, so change the source and not the page."
_STATUS = """| Exit status | Meaning |
|---|---|
| 0 | Done, or passed |
| 1 | The gate failed, a task set or a deployment was rejected, or a check found a fault |
| 2 | Bad input or usage |
| 3 | The run is invalid or incomplete. Missed deadlines are a result, and do not make it so |"""


def _row(*cells: str) -> str:
    return "| " + " | ".join(re.sub(r"([|<])", r"\\\1", cell).replace("\n", " ") for cell in cells) + " |"


def commands() -> Iterator[str]:
    yield from ("# Commands", "", f"`rtcbench --version` prints the version. {_NOTE}", "", _STATUS)
    for name, text in cli.COMMANDS.items():
        yield from ("", f"## {name}", "", text, "")
        yield from ("| Argument or option | Default | Meaning |", "|---|---|---|")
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
        f"[Editing input files](schema.md) has the forms of values. {_NOTE}",
    )
    for kind in schema.KINDS:
        root = schema.schema(kind)
        for title, node in [(f"## The {kind} file", root), *root.get("$defs", {}).items()]:
            if title == "Sweep" or "properties" not in node:  # a sweep repeats a scenario's keys
                continue
            yield from ("", title if node is root else f"### {kind}: {title}", "")
            yield from ("| Key | Default | Takes | Meaning |", "|---|---|---|---|")
            for key, value in node["properties"].items():
                default = "Required" if key in node.get("required", ()) else ""
                if "default" in value:
                    given = value["default"]
                    default = f"`{given if isinstance(given, str) else json.dumps(given)}`"
                yield _row(
                    f"`{key}`", default, ", ".join(dict.fromkeys(_values(value, kind))), value["description"]
                )


if __name__ == "__main__":
    for page in (commands, keys):
        Path(sys.argv[1], f"{page.__name__}.md").write_text("\n".join(page()) + "\n")
