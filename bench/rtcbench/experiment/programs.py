"""A user's program on the host: its files checked and recorded, told to the agent, and sent with the job."""

import functools
import hashlib
import io
import os
import platform
import re
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

from rtcbench.agent import environment, job, traits
from rtcbench.agent.program import header
from rtcbench.errors import InputError
from rtcbench.experiment import unit
from rtcbench.experiment.members import CONTAINER_KEYS, MeasuredProgram, Program
from rtcbench.image import archive, executable, monitor
from rtcbench.runfolder.spec import (
    EventSpec,
    InstanceSpec,
    LoadSpec,
    ProgramRecord,
    ScenarioSpec,
    VolumeRecord,
)
from rtcbench.targets.base import Facts

SAMPLE = "rtcbench:loop"
_VOLUME_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")

# A sweep names the same archive in every cell.
_read_image = functools.cache(lambda path, architecture, _version: archive.read_image(path, architecture))


def checked(program: Program, folder: Path, facts: Facts) -> ProgramRecord:
    """Raises InputError unless its files, from `folder`, are a program that the target can run."""
    fields: dict[str, Any] = program.model_dump(include=CONTAINER_KEYS, mode="json")
    fields |= {"command": list(program.command)}
    source, volumes = program.file or program.image, list(program.volumes)
    path = _path(folder, source) if source else None
    if program.file == SAMPLE:
        path = monitor.installed(cross=facts.name != "local") / "usr/bin/rt-loop"
    fields["handover"] = isinstance(program, MeasuredProgram) and program.handover
    if isinstance(program, MeasuredProgram) and program.unit:
        at = _path(folder, program.unit)
        texts, folder = unit.read(at), at.parent
        text = texts[at.name]
        path = path or unit.archive_of(at, unit.values(text, "Image")[-1], facts.disposable)
        volumes = list(unit.files_named(texts).values())
        fields |= {"units": texts, "command": unit.command(text)}
    fields["volumes"] = [_volume(each, folder) for each in volumes]
    if path is None:
        return ProgramRecord(image="", digest="", architecture="", size_bytes=0, **fields)
    try:
        version = (path.stat().st_mtime_ns, path.stat().st_size)
        if program.file:
            found: Any = executable.read(path, _architecture(facts))
            fields |= {"executable": True, "size_bytes": len(found.content)}
        else:
            found = _read_image(path, _architecture(facts), version)
            fields["size_bytes"] = found.size_bytes
            if not (program.command or found.has_command or "units" in fields):
                raise InputError(f"{path}: the image has no entry point or command, so give `command`")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    return ProgramRecord(image=str(path), digest=found.digest, architecture=found.architecture, **fields)


def changes(program: ProgramRecord, instance: str, measured_by: str | None) -> list[str]:
    """What has to be changed in its unit, if it has one."""
    return _units(program, instance, measured_by)[1]


def told(
    program: ProgramRecord, mode: str, instance: str = "", measured_by: str | None = None
) -> job.Program:
    """The program as the agent takes it."""
    tag = _image_name(program).rpartition(":")[2]
    found: dict[str, Any] = {
        "archive": f"program-{tag}.tar" if program.image else None,
        "name": _image_name(program),
        "architecture": program.architecture,
        "command": program.command,
    }
    if program.executable and not traits.mode(mode).container:
        found |= {"archive": f"program-{tag}", "executable": Path(program.image).name}
    if program.units:
        file, text = next(iter(program.units.items()))
        found["units"] = _units(program, instance, measured_by)[0]
        found["container"] = unit.PREFIX + unit.own_name(file, text)
    if program.handover:
        found["handover"] = True
    if program.volumes:
        found["volumes"] = [
            {
                "source": _on_target(each),
                "destination": each.destination,
                "access": each.access,
                "sent": _sent(each),
            }
            for each in program.volumes
            if each.kind != "target" or not program.units  # systemd may have a specifier to expand in it
        ]
    return cast(
        job.Program,
        found
        | {key: given for key in sorted(CONTAINER_KEYS - {"runtime"}) if (given := getattr(program, key))},
    )


def send(scenarios: Iterable[ScenarioSpec], inbox: Path) -> None:
    """Put the files of each of the scenarios' programs into a delivery's inbox, once."""
    members: list[InstanceSpec | LoadSpec | EventSpec] = []
    for scenario in scenarios:
        members += (*scenario.members, *scenario.events)
    for member in members:
        if not (program := member.program):
            continue
        for volume in program.volumes:
            if (name := _sent(volume)) and not (inbox / name).exists():
                content = _packed(Path(volume.source))
                _require_same(volume.source, volume.digest, _digest(content))
                (inbox / name).write_bytes(content)
        sent, path = told(program, member.mode), Path(program.image)
        if not sent["archive"] or (out := inbox / sent["archive"]).exists():
            continue
        if program.executable:
            found = executable.read(path, program.architecture)
            _require_same(program.image, program.digest, found.digest)
            out.write_bytes(found.content if "executable" in sent else found.packed(sent["name"]))
        else:
            image = archive.read_image(path, program.architecture)
            _require_same(program.image, program.digest, image.digest)
            archive.write_image(image, sent["name"], out)


def _require_same(path: str, recorded: str | None, found: str) -> None:
    if found != recorded:
        raise InputError(f"{path} has changed since the run began. Restore it, or start a new run")


def _path(folder: Path, given: str) -> Path:
    return (folder / os.path.expanduser(given)).absolute()  # noqa: PTH111


def _architecture(facts: Facts) -> str | None:
    """None for a target that is known only once it is reached. There the agent checks."""
    if facts.name == "local":
        return environment.architecture(platform.machine())
    return "arm64" if facts.emulated else None


def _tag(digest: str | None) -> str:
    return (digest or "").removeprefix("sha256:")[:16]


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _image_name(program: ProgramRecord) -> str:
    # The name of an executable is in its image, and not in its digest.
    own = f"-{_tag(_digest(os.fsencode(Path(program.image).name)))[:6]}" * program.executable
    return f"localhost/rtcbench-program:{_tag(program.digest)}{own}"


def _volume(written: str, folder: Path) -> VolumeRecord:
    if not (match := re.fullmatch(r"([^:]+):([/%][^:]*)(?::(rw|ro|keep))?", written)):
        raise InputError(f"volumes: {written!r} is not SOURCE:/PATH, with :ro or :keep after it if need be")
    source, destination, access = match.groups("rw")
    known = {"destination": destination, "access": access}
    if _VOLUME_NAME.fullmatch(source):
        return VolumeRecord(kind="new", source=source, **known)
    if access == "keep":
        raise InputError(f"volumes: {written!r}: only a volume that has a plain name can be kept")
    if source.startswith(("/", "%")):
        return VolumeRecord(kind="target", source=source, **known)
    path = (folder / source).resolve()
    return VolumeRecord(kind="sent", source=str(path), digest=_digest(_packed(path)), **known)


def _packed(path: Path) -> bytes:
    """The file or folder as a tar archive that depends only on its names and content."""
    room_bytes = unit.MOST_SENT_BYTES

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal room_bytes
        if (room_bytes := room_bytes - member.size - tarfile.BLOCKSIZE) < 0:
            raise InputError(f"volumes: {path} is larger than the limit of {unit.MOST_SENT_BYTES >> 20} MiB")
        if not (member.isfile() or member.isdir()):
            raise InputError(f"volumes: {member.name} in {path} is neither a file nor a folder")
        member.mode, member.mtime = 0o777 if member.mode & 0o100 else 0o666, 0
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    buffer = io.BytesIO()
    try:
        with tarfile.open(fileobj=buffer, mode="w", dereference=True) as out:
            out.add(path, "content", filter=plain)
    except OSError as error:
        raise InputError(f"volumes: {error.filename or path}: {error.strerror}") from error
    return buffer.getvalue()


def _sent(volume: VolumeRecord) -> str | None:
    return volume.digest and f"volume-{_tag(volume.digest)}.tar"


def _on_target(volume: VolumeRecord) -> str:
    places = {
        "new": f"volumes/{volume.source}",
        "sent": f"sent/{_tag(_digest(os.fsencode(volume.source)))}/content",
    }
    return f"{job.PROGRAMS}/{places[volume.kind]}" if volume.kind in places else volume.source


def _units(
    program: ProgramRecord, instance: str, measured_by: str | None
) -> tuple[dict[str, str], list[str]]:
    added = {}
    if measured_by in ("header", "both"):
        variables = (
            f"Environment={name}={value}" for name, value in header.environment(job.LOGS_INSIDE).items()
        )
        added["for rtcbench.h"] = [f"Volume={header.folder_of(instance)}:{job.LOGS_INSIDE}", *variables]
    named = zip(unit.files_named(program.units), program.volumes, strict=False)
    sources = {line: _on_target(volume) for line, volume in named if volume.kind != "target"}
    return unit.changed(program.units, _image_name(program) if program.image else None, sources, added)
