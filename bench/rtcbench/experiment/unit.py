"""A Quadlet unit: read with the files that it names, and changed no more than a measurement needs."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from rtcbench.agent.podman import LABEL
from rtcbench.errors import InputError

MOST_SENT_BYTES = 16 << 20  # of a volume, which the target keeps in memory
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".oci")
PREFIX = "rtcbench-"  # so that nothing that is deployed on the target is replaced or removed
_MOST_BYTES = 64 << 10
_COMPANIONS = {".pod": "Pod", ".network": "Network"}
_DEPENDENCIES = {"Requires", "Requisite", "BindsTo", "PartOf", "Wants", "Upholds", "After", "Before"}
_CONSEQUENCES = re.compile(r"Conflicts|On(Failure|Success)|.*Action|PropagatesStopTo|StopPropagatedFrom")
_OTHER_VOLUMES = re.compile(r"Mount=.*\btype=volume\b|PodmanArgs=(.* )?(-v|--volume|--mount)\b.*")


class Line(NamedTuple):
    section: str
    key: str
    value: str

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


def lines(text: str) -> Iterator[Line]:
    """By systemd's syntax. Raises InputError."""
    section = ""
    kept = (each for line in text.splitlines() if not (each := line.strip()).startswith(("#", ";")))
    for line in filter(None, re.sub(r"\\\n", " ", "\n".join(kept)).splitlines()):
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1]
        elif section and "=" in line:
            key, _, value = line.partition("=")
            yield Line(section, key.strip(), value.strip())
        else:
            raise InputError(f"{line[:60]!r} is neither a [Section] nor a Key=value within one")


def values(text: str, key: str, section: str = "Container") -> list[str]:
    """All that the key is given. An empty one resets the list."""
    found: list[str] = []
    for line in lines(text):
        if (line.section, line.key) == (section, key):
            found = [*found, line.value] if line.value else []
    return found


def command(text: str) -> list[str]:
    try:
        return shlex.split("".join(values(text, "Exec")[-1:]))
    except ValueError as error:
        raise InputError(f"Exec: {error}") from error


def read(path: Path, to_measure: bool = True) -> dict[str, str]:
    """The texts of the unit, and of its pod and networks, by their names. The container's is first."""
    if path.suffix != ".container":
        raise InputError(f"{path}: a Quadlet unit's name ends in .container")
    texts: dict[str, str] = {}
    waiting = [path]
    for file in waiting:
        try:
            parts = [file, *sorted(file.with_name(f"{file.name}.d").glob("*.conf"))]
            if sum(each.stat().st_size for each in parts) > _MOST_BYTES or not all(map(Path.is_file, parts)):
                raise InputError(f"expected a file of up to {_MOST_BYTES >> 10} KiB, with its drop-ins")
            texts[file.name] = "\n".join(each.read_text("utf-8-sig") for each in parts)
            _require_nameable(file.name, texts[file.name], to_measure)
            named = [name for line in lines(texts[file.name]) if (name := _companion(line))]
        except (OSError, UnicodeError, InputError) as error:
            raise InputError(f"{file}: {getattr(error, 'strerror', error)}") from error
        waiting += [each for name in dict.fromkeys(named) if (each := path.with_name(name)) not in waiting]
    if not values(texts[path.name], "Image"):
        raise InputError(f"{path}: its [Container] has no Image=. Quadlet's keys are case-sensitive")
    return texts


def _require_nameable(file: str, text: str, to_measure: bool) -> None:
    if to_measure and (odd := next((line for line in lines(text) if _OTHER_VOLUMES.match(str(line))), None)):
        raise InputError(f"{odd} could mount a deployed volume. Write it as Volume=, which gets a new one")
    if "%" in own_name(file, text):
        raise InputError(
            f"its name {own_name(file, text)} has a specifier, and only %N and %p can be expanded"
        )


def files_named(texts: Mapping[str, str]) -> dict[Line, str]:
    """Each line that names a volume or a file of the user's, with that as an experiment's volume."""
    found = {}
    for line in (line for text in texts.values() for line in lines(text)):
        source, *rest = line.value.split(":")
        if line.key == "Volume" and rest:  # its other options stay in the unit
            found[line] = f"{source}:{rest[0]}" + ":ro" * ("ro" in ",".join(rest[1:]).split(","))
        elif line.key == "EnvironmentFile" and line.section == "Container" and source[:1] not in "/%":
            found[line] = f"./{source}:/{source}"
    return found


def own_name(file: str, text: str) -> str:
    """What Quadlet would call the container, pod or network."""
    section = _COMPANIONS.get(Path(file).suffix, "Container")
    name = ["systemd-%N", *values(text, f"{section}Name", section)][-1]
    return re.sub("%[Np]", lambda _: Path(file).stem, name)


def changed(
    texts: Mapping[str, str], image: str | None, sources: Mapping[Line, str], added: Mapping[str, list[str]]
) -> tuple[dict[str, str], list[str]]:
    """The files to run, and each change in words.

    `image` takes the place of the unit's, `sources` has the target's path for lines of `files_named`,
    and `added` has further lines for the container, by the reason for them.
    """
    files, changes = {}, list[str]()
    for file, text in texts.items():
        section = _COMPANIONS.get(Path(file).suffix, "Container")
        name = PREFIX + (Path(file).stem if section == "Network" else own_name(file, text))
        kept = []
        for line in lines(text):
            new, why = _changed(line, image, sources)
            kept += [new] if new else []
            changes += [f"{file}: {line} {f'became {new.value}' if new else 'was left out'}, {why}"] * (
                new != line
            )
        more = {"to replace nothing that is deployed": [Line(section, f"{section}Name", name)]}
        if section == "Container":
            more["to be cleared away afterwards"] = [Line(section, "Label", f"{LABEL}=1")]
            more |= {
                why: [Line(section, *each.split("=", 1)) for each in some] for why, some in added.items()
            }
        if not values(text, "DefaultDependencies", "Quadlet"):
            more["not to wait for a network"] = [Line("Quadlet", "DefaultDependencies", "false")]
        changes += [f"{file}: {' '.join(map(str, some))} was added, {why}" for why, some in more.items()]
        kept += [line for some in more.values() for line in some]
        files[PREFIX + file] = "".join(f"[{line.section}]\n{line}\n" for line in kept)
    return files, changes


def _changed(line: Line, image: str | None, sources: Mapping[Line, str]) -> tuple[Line | None, str]:
    section, key, value = line
    if section == "Install" or (section == "Unit" and key in _DEPENDENCIES):
        return None, "since rtcbench starts the instances, in their order"
    if section in ("Unit", "Service") and _CONSEQUENCES.fullmatch(key):
        return None, "since its end must set nothing off on the target"
    if key == "ServiceName" or (key == "Restart" and value != "no"):
        return None, "so that its end is seen"
    if key == "Image" and image:
        return line._replace(value=image), "the name under which the archive is loaded"
    if key == "Pull" and image and value not in ("never", "missing"):
        return None, "since the image is sent with the job"
    if line in sources:
        return line._replace(
            value=":".join([sources[line], *value.split(":")[1:]])
        ), "which is new for each scenario"
    if _companion(line) or (key == "Network" and value.endswith(".container")):
        return line._replace(value=PREFIX + value), "its name in this run"
    if key in ("PodmanArgs", "Network"):
        return line._replace(
            value=re.sub(r"\bcontainer:", f"container:{PREFIX}", value)
        ), "its name in this run"
    return line, ""


def _companion(line: Line) -> str | None:
    name = line.value.partition(":")[0]
    return name if _COMPANIONS.get(Path(name).suffix) == line.key and "/" not in name else None


def archive_of(at: Path, image: str, required: bool) -> Path | None:
    """The archive that a unit's Image= names, or that lies beside it. None leaves it to the target."""
    kind, _, rest = image.partition(":")
    if kind in ("oci-archive", "docker-archive"):
        return at.parent / rest.partition(":")[0]
    stems = (re.split("[:@]", image.rpartition("/")[2])[0], at.stem)
    beside = (at.with_name(stem + suffix) for stem in stems if stem for suffix in _ARCHIVES)
    if (found := next((each for each in beside if each.exists()), None)) or not required:
        return found
    raise InputError(
        f"{at}: the emulated board does not have {image}. Save it as {stems[0]}.tar beside the unit, "
        "or give `image` or `file` too"
    )
