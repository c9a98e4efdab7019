"""A Quadlet unit as it is deployed: under a name of its version's, so that the next can start beside it."""

import argparse
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import Field

from rtcbench import userfile
from rtcbench.agent.job import CHANNEL_INSIDE
from rtcbench.errors import InputError
from rtcbench.experiment import unit
from rtcbench.experiment.sizing import Terms
from rtcbench.experiment.unit import Line
from rtcbench.image import archive
from rtcbench.units import DurationNs, parse_duration_ns

SECTION = "X-RtContainers"
_CLIENT = "/usr/bin/rt-admit"
_CAPACITY_PPM = 900_000
_BINDING = ("Requires", "Requisite", "BindsTo", "PartOf")
_EXCLUSIVE = ("PublishPort", "IP", "IP6", "Pod", "Notify")  # with these, two versions cannot run at once


class Choices(userfile.UserModel):
    """The unit's section [X-RtContainers]."""

    tenant: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,30}$")] = "rt"
    update: Annotated[Literal["handover", "restart", "stop"], userfile.ANY_CASE] | None = None
    probation: Annotated[DurationNs, Field(le=600 * 10**9)] = 2 * 10**9


@dataclass(frozen=True)
class Deployed:
    """`files` are Quadlet's, and those that they name. A unit with no reservation has a `share_ppm` of 0."""

    name: str
    service: str
    tenant: str
    way: str
    probation_ns: int
    cpu: int
    share_ppm: int
    image: archive.Image
    files: dict[str, bytes]

    @property
    def tag(self) -> str:
        return _tag(self.image)

    @property
    def kept_ppm(self) -> int:
        return self.share_ppm * (2 if self.way == "handover" else 1)


def read_set(paths: Sequence[Path], tenant: str = "rt") -> list[Deployed]:
    """Raises InputError unless each can be deployed beside the others. `tenant` is the default one."""
    names = [path.stem for path in paths]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two units are named {twice}")
    return [_read(path, names, tenant) for path in paths]


def overloads(units: Sequence[Deployed]) -> Iterator[str]:
    """What no target could bear."""
    for cpu in sorted({each.cpu for each in units}):
        there = [each for each in units if each.cpu == cpu and each.share_ppm]
        if (sum_ppm := sum(each.kept_ppm for each in there)) > _CAPACITY_PPM:
            parts = ", ".join(f"{each.name} {each.kept_ppm / 10_000:g}%" for each in there)
            twice = " A unit that hands over counts twice." * any(each.way == "handover" for each in there)
            yield f"CPU {cpu} would have to give {sum_ppm / 10_000:g}% ({parts}), and has 90%.{twice}"


def _tag(image: archive.Image) -> str:
    return image.digest.removeprefix("sha256:")[:16]


def _read(path: Path, members: list[str], tenant: str) -> Deployed:
    texts = unit.read(path, to_measure=False)
    text, named = texts[path.name], unit.values(texts[path.name], "Image")[-1]
    if not (source := unit.archive_of(path, named, required=False)):
        raise InputError(
            f"{path}: save its image, {named}, as {path.stem}.tar beside it. See `rtcbench pack`"
        )
    image = archive.read_image(source, "arm64")
    keys = {
        line.key.lower(): line.value for line in unit.lines(text) if line.section.lower() == SECTION.lower()
    }
    choices = userfile.validate(Choices, {"tenant": tenant} | keys, f"{path}: [{SECTION}]")
    try:
        _require_separable(path, text, members)
        way, (cpu, share_ppm) = _way(text, choices), _reservation(text)
        carried = {line: _carried(path.parent, line) for each in texts.values() for line in unit.lines(each)}
    except (InputError, ValueError, OSError) as error:
        raise InputError(f"{path}: {error}") from error
    version = hashlib.sha256(repr((image.digest, texts, [*carried.values()])).encode()).hexdigest()[:8]
    service, files = f"{path.stem}-{version}", dict[str, bytes]()
    for file, content in texts.items():
        lines = [*_versioned(file, content, version, carried, files)]
        if file == path.name:
            channel = f"/run/rt-deployed/{choices.tenant}/channels/{path.stem}"
            lines = [*_launched(lines, text, image, way), *_additions(path.stem, text, image, way, channel)]
        rendered = "".join(f"[{line.section}]\n{line}\n" for line in lines)
        files[_of_version(file, version)] = rendered.encode()
    return Deployed(path.stem, service, choices.tenant, way, choices.probation, cpu, share_ppm, image, files)


def _require_separable(path: Path, text: str, members: list[str]) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", path.stem):
        raise InputError("name it with up to 64 letters, digits, '_' and '-'")
    for line in unit.lines(text):
        # Its keys would be passed over, and the unit be run as the trusted user.
        if re.match(r"(X-)?Rt", line.section, re.IGNORECASE) and line.section.lower() != SECTION.lower():
            raise InputError(f"[{line.section}] is unknown. Did you mean [{SECTION}]?")
        bound = line.key in _BINDING and {Path(word).stem for word in line.value.split()} & {*members}
        if bound or (line.key == "Network" and re.search(r"\.container$|^container:", line.value)):
            raise InputError(f"{line} ties it to one version of another. Units start in the order given")


def _way(text: str, choices: Choices) -> str:
    exclusive = next((key for key in _EXCLUSIVE if {*unit.values(text, key)} - {"false", "no"}), None)
    if exclusive and choices.update not in (None, "stop"):
        raise InputError(f"with {exclusive}=, two versions cannot run at once, so it needs Update=stop")
    return choices.update or ("stop" if exclusive else "restart")


def _entry_point(text: str) -> list[str]:
    given = unit.values(text, "Entrypoint")[-1:]
    return list(map(str, json.loads(given[0]))) if given and given[0].startswith("[") else given


def _reservation(text: str) -> tuple[int, int]:
    """Its CPU, and the millionths of that which it asks of rt-admit."""
    program, *words = [*_entry_point(text), *unit.command(text)] or [""]
    if PurePosixPath(program).name != "rt-admit":
        return 0, 0
    parser = argparse.ArgumentParser(exit_on_error=False, add_help=False)
    for option in ("--period", "--budget", "--deadline", "--cpu"):
        parser.add_argument(option)
    parser.add_argument("--thread", action="append", default=[])
    try:
        asked, _ = parser.parse_known_args(words[: words.index("--")] if "--" in words else words)
    except argparse.ArgumentError as error:
        raise InputError(f"rt-admit's {error}") from error
    each = [thread.rpartition("=")[2].split("/") for thread in asked.thread]
    each += [[asked.budget, asked.period, asked.deadline or asked.period]] if asked.budget else []
    if each and not re.fullmatch(r"[1-5]?[0-9]|6[0-3]", asked.cpu or ""):
        raise InputError("give rt-admit a --cpu from 0 to 63, so that the share can be kept there")
    times_ns = [[*map(parse_duration_ns, times)] for times in each]
    if any(len(times) not in (2, 3) or not 0 < times[0] <= times[-1] <= times[1] for times in times_ns):
        raise InputError("rt-admit takes a budget above zero, up to the deadline, which is up to the period")
    return int(asked.cpu or 0), sum(
        Terms(times[1], times[-1], times[0], None).share_ppm for times in times_ns
    )


def _carried(folder: Path, line: Line) -> bytes | None:
    """The content of a file beside the unit that the line names."""
    source = line.value.partition(":")[0]
    volume = line.key == "Volume" and (source.startswith(".") or source.endswith(".volume"))
    if not (volume or (line[:2] == ("Container", "EnvironmentFile") and source[:1] not in "/%")):
        return None
    if not (folder / source).is_file() or (folder / source).stat().st_size > unit.MOST_SENT_BYTES:
        raise InputError(f"{line}: only a file of up to {unit.MOST_SENT_BYTES >> 20} MiB can go with a unit")
    return (folder / source).read_bytes()


def _of_version(file: str, version: str) -> str:
    return f"{Path(file).stem}-{version}{Path(file).suffix}" if file.endswith(".container") else file


def _versioned(
    file: str, text: str, version: str, carried: dict[Line, bytes | None], files: dict[str, bytes]
) -> Iterator[Line]:
    """rt-update starts it, once its storage is checked. Pods, networks and volumes outlast a version."""
    for line in unit.lines(text):
        source, colon, rest = line.value.partition(":")
        if (content := carried[line]) is not None:
            name = (
                Path(source).name if source.endswith(".volume") else hashlib.sha256(content).hexdigest()[:16]
            )
            files[name] = content
            yield line._replace(value="./" * (not source.endswith(".volume")) + name + colon + rest)
        elif line.section not in ("Install", SECTION) and line.key not in ("ServiceName", "ContainerName"):
            yield line
    if file.endswith(".container"):
        yield Line("Container", "ContainerName", f"{unit.own_name(file, text)}-{version}")


def _launched(lines: list[Line], text: str, image: archive.Image, way: str) -> list[Line]:
    """For a restart, the program starts through an rt-admit that waits for its turn."""
    lines = [line for line in lines if line[:2] not in (("Container", "Image"), ("Container", "Pull"))]
    if way != "restart":
        return lines

    def quoted(words: list[str]) -> list[str]:
        return [json.dumps(re.sub("[%$]", r"\g<0>\g<0>", word), ensure_ascii=False) for word in words]

    settings, given = json.loads(image.config).get("config") or {}, unit.values(text, "Exec")[-1:]
    entry = _entry_point(text)
    words = [*quoted(entry or settings.get("Entrypoint") or []), *given]
    words += quoted(settings.get("Cmd") or []) if not (entry or given) else []
    if not words:
        raise InputError(f"{image.path}: the image has no entry point or command, so give the unit an Exec=")
    command = re.sub(
        r'^"?\S*/?rt-admit"? |^', lambda found: "" if found[0] else "-- ", " ".join(words), count=1
    )
    mounted = any(volume.split(":")[1:2] == [_CLIENT] for volume in unit.values(text, "Volume"))
    return [
        *(line for line in lines if line[:2] not in (("Container", "Entrypoint"), ("Container", "Exec"))),
        *[Line("Container", "Volume", f"{_CLIENT}:{_CLIENT}:ro")] * (not mounted),
        Line("Container", "Entrypoint", _CLIENT),
        Line("Container", "Exec", f"--turn={CHANNEL_INSIDE} {command}"),
    ]


def _additions(name: str, text: str, image: archive.Image, way: str, channel: str) -> Iterator[Line]:
    yield Line("Container", "Image", f"localhost/rt-deployed:{_tag(image)}")
    yield Line("Container", "Pull", "never")
    if way != "stop":
        yield Line("Container", "Volume", f"{channel}:{CHANNEL_INSIDE}")
    if way == "handover":
        yield Line("Container", "Environment", f"RT_HANDOVER={CHANNEL_INSIDE}")
    if unit.values(text, "LogDriver")[-1:] == ["journald"]:
        yield Line("Container", "PodmanArgs", f"--log-opt=tag={name}")
    if not unit.values(text, "DefaultDependencies", "Quadlet"):
        yield Line("Quadlet", "DefaultDependencies", "false")
