"""JSON Schema for each kind of input file. It describes what users write, not the values that they become."""

import ast
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from rtcbench.agent.settings.catalogue import SETTINGS
from rtcbench.bound.profiles import Profiles
from rtcbench.experiment.model import Experiment
from rtcbench.gate.limits import LimitsFile
from rtcbench.image.spec import ImageSpec
from rtcbench.plan.taskset import TaskSet
from rtcbench.targets.choose import TargetFile
from rtcbench.units import DURATION, NUMBER
from rtcbench.userfile import UserModel, is_empty

KINDS: dict[str, type[UserModel]] = {
    "experiment": Experiment,
    "tasks": TaskSet,
    "limits": LimitsFile,
    "target": TargetFile,
    "image": ImageSpec,
    "profiles": Profiles,
}

_ANY_NAME = "[^.]+"
_PERCENT = rf"{NUMBER}\s*%"
_STATISTICS = {
    "mean": "The mean.",
    **{f"p{percent}": f"The percentile {percent}." for percent in ("50", "90", "99", "99.9", "99.99")},
    "max": "The largest sample.",
}
_PERCENTILE = r"^p(999{1,7}|[1-9][0-9]?(\.[0-9]{1,7})?)$"


def schema(kind: str) -> JsonSchemaValue:
    """The schema of one of KINDS."""
    found = KINDS[kind].model_json_schema(schema_generator=_AsWritten)
    if kind == "experiment":
        _add_sweeps(found)
    return {"$schema": _AsWritten.schema_dialect, **found, "title": f"rtcbench {kind}"}


class _AsWritten(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        numbers = {"type": ["string", "number"]} if schema.get("coerce_numbers_to_str") else {}
        return super().str_schema(schema) | numbers

    def function_plain_schema(self, schema: core_schema.PlainValidatorFunctionSchema) -> JsonSchemaValue:
        return {}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found, model = super().model_schema(schema), schema["cls"]
        descriptions = {name: text for base in model.__mro__[::-1] for name, text in _docstrings(base)}
        for name, field in model.model_fields.items():
            key = field.alias or name
            found["properties"][key] = _key(_written(model.__name__, key, found["properties"][key]), field)
            if name in descriptions:
                found["properties"][key]["description"] = descriptions[name]
        # A section with no keys may be left empty.
        return found if "required" in found else found | {"type": ["object", "null"]}


def _docstrings(model: type) -> Iterator[tuple[str, str]]:
    """The text under each key. pydantic can read these too, but would do so at every command's start."""
    body = _classes(model.__module__).get(model.__name__, []) if issubclass(model, UserModel) else []
    for key, following in itertools.pairwise(body):
        match key, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, " ".join(text.split())


@functools.cache
def _classes(module: str) -> dict[str, list[ast.stmt]]:
    statements = ast.parse(inspect.getsource(sys.modules[module])).body
    return {each.name: each.body for each in statements if isinstance(each, ast.ClassDef)}


def _key(value: JsonSchemaValue, field: FieldInfo) -> JsonSchemaValue:
    """With its default as a user would write it."""
    value = {word: each for word, each in value.items() if word != "default"}
    default = field.get_default(call_default_factory=True)
    if field.is_required() or default is None or isinstance(default, BaseModel):
        return value
    if is_empty(default):
        return {"anyOf": [value, {"type": "null"}]}
    annotation: Any = Annotated[field.annotation, *field.metadata, None]
    written = TypeAdapter(annotation).dump_python(default, mode="json")
    is_share = isinstance(written, float) and value.get("type") == "string"
    return value | {"default": f"{written * 100:g}%" if is_share else written}


def _written(model: str, key: str, parsed: JsonSchemaValue) -> JsonSchemaValue:
    """The form of each key whose validator takes something other than the type that it gives."""
    match model, key:
        case "Scenario", "tuning":
            return _settings()
        case "Scenario", "stages":
            return {"type": "object", "additionalProperties": _settings()}
        case "Scenario", "ablate":
            return {"anyOf": [{"type": "boolean"}, _settings()]}
        case "Tenant", "allowance" | "background":
            return _text(r"[0-9]+\s*%")
        case "LimitsFile", "false_alarm_rate":
            return _text(_PERCENT)
        case "Tolerances", "missed":
            return _tolerance("[0-9]+", {"type": "integer", "minimum": 0})
        case "Tolerances", _ if parsed.get("type") == "object":
            return _statistics(_tolerance(DURATION, {"const": 0}))
        case "Limits", _ if parsed.get("type") == "object":
            return _statistics(parsed["additionalProperties"])
    if parsed.get("patternProperties"):  # pydantic leaves the keys that miss the pattern unchecked
        return parsed | {"additionalProperties": False}
    return parsed


def _text(pattern: str) -> JsonSchemaValue:
    return {"type": "string", "pattern": f"^(?:{pattern})$"}


def _settings() -> JsonSchemaValue:
    valued = (f"{name}=(?:{setting.value.pattern})" for name, setting in SETTINGS.items() if setting.value)
    one = {"anyOf": [{"enum": [*SETTINGS]}, _text("|".join(valued))]}
    return {"anyOf": [{"type": "array", "items": one}, one]}


def _tolerance(amount: str, number: JsonSchemaValue) -> JsonSchemaValue:
    plus = r"\s*\+\s*"
    sums = rf"{_PERCENT}(?:{plus}{amount})?|{amount}(?:{plus}{_PERCENT})?"
    # YAML 1.1 reads `off` as false, and YAML 1.2 as text.
    return {"anyOf": [_text(sums), number, {"enum": ["off", False]}]}


def _statistics(value: JsonSchemaValue) -> JsonSchemaValue:
    named = {name: value | {"description": text} for name, text in _STATISTICS.items()}
    return _mapping(named, {_PERCENTILE: value})


def _mapping(named: JsonSchemaValue, matched: JsonSchemaValue, others: object = False) -> JsonSchemaValue:
    return {
        "type": "object",
        "properties": named,
        "patternProperties": matched,
        "additionalProperties": others,
    }


def _add_sweeps(root: JsonSchemaValue) -> None:
    """An axis is a scenario's dotted key with a list of values, or any name with named sets of changes."""
    definitions = root["$defs"]
    keys = {
        steps: {"$ref": place, "description": text}
        for steps, place, text in _dotted(root, "#/$defs/Scenario")
        if steps[0] not in ("name", "sweep", "repetitions")
    }

    def by_key(values: dict[tuple[str, ...], JsonSchemaValue], others: object) -> JsonSchemaValue:
        named = {".".join(steps): each for steps, each in values.items() if _ANY_NAME not in steps}
        matched = {
            "^" + r"\.".join(steps) + "$": each for steps, each in values.items() if _ANY_NAME in steps
        }
        return _mapping(named, matched, others)

    sets = {"$ref": "#/$defs/NamedChanges"}
    axes = {
        steps: {
            "anyOf": [{"type": "array", "items": {"$ref": key["$ref"]}}, sets],
            "description": key["description"],
        }
        for steps, key in keys.items()
    }
    definitions["NamedChanges"] = {"type": "object", "additionalProperties": by_key(keys, False)}
    definitions["Sweep"] = by_key(axes, sets) | {"type": ["object", "null"]}
    for holder in (root, definitions["Scenario"]):
        del holder["properties"]["sweep"]["anyOf"]
        holder["properties"]["sweep"]["$ref"] = "#/$defs/Sweep"


def _dotted(
    root: JsonSchemaValue, place: str, steps: tuple[str, ...] = (), text: str = ""
) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """The steps to everything inside the schema at `place`, each with its own place and description."""
    node: Any = root
    for part in place.split("/")[1:]:
        node = node[int(part) if isinstance(node, list) else part]
    if "$ref" in node:
        yield from _dotted(root, node["$ref"], steps, text)
    for number in range(len(node.get("anyOf", ()))):
        yield from _dotted(root, f"{place}/anyOf/{number}", steps, text)
    inside = [
        (key, f"properties/{key}", each.get("description", ""))
        for key, each in node.get("properties", {}).items()
    ]
    inside += [
        (_ANY_NAME, word, text)
        for word in ("items", "additionalProperties")
        if isinstance(node.get(word), dict)
    ]
    for step, path, description in inside:
        yield (*steps, step), f"{place}/{path}", description
        yield from _dotted(root, f"{place}/{path}", (*steps, step), description)
