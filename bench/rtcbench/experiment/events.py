"""What happens during a scenario's window, as the user writes it, and each occurrence of that."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from rtcbench.agent import traits
from rtcbench.errors import InputError
from rtcbench.experiment import programs, sizing
from rtcbench.experiment.members import MeasuredProgram, Name, Program, Word
from rtcbench.runfolder.spec import EventSpec, InstanceSpec
from rtcbench.targets.base import Facts
from rtcbench.units import DurationNs, format_duration
from rtcbench.userfile import ANY_CASE, UserModel

MAX_EVENTS = 1000
_MOST_LOGS = 76  # of the hundred that rtcbench.h tries, less the spare ones
_PROBATION_NS = 200_000_000

Kind = Literal["start", "stop", "kill", "restart", "update", "exec", "healthcheck", "command"]


class Event(UserModel):
    """Something that is done while the instances are measured."""

    at: DurationNs
    """The time from the opening of the window."""
    do: Annotated[Kind, ANY_CASE]
    """What is done: to an instance that has a program, or for `command` on the target."""
    instance: Name | None = None
    """The instance's name."""
    program: Program | None = None
    """For an update: the new version's file or image, with the keys in which it differs."""
    command: Annotated[tuple[Word, ...], Field(min_length=1)] | None = None
    """For exec, healthcheck and command: a program and its arguments. No shell reads them."""
    every: Annotated[DurationNs, Field(gt=0)] | None = None
    """Repeat it at this interval."""
    times: Annotated[StrictInt, Field(ge=1, le=MAX_EVENTS)] | None = None
    """How often in all. By default, for as long as a whole interval is left in the window."""
    probation: DurationNs | None = None
    """For an update that hands over: how long the old version stands by. By default 200ms."""
    expect: Annotated[Literal["failure"], ANY_CASE] | None = None
    """It must fail, as a bad update does. Without this, a failure makes the scenario invalid."""

    @model_validator(mode="after")
    def _goes_together(self) -> Self:
        needs = {"instance": self.do != "command", "program": self.do == "update"}
        if self.do != "healthcheck":  # a unit has its own
            needs["command"] = self.do in ("exec", "command")
        for key, needed in needs.items():
            if needed != (getattr(self, key) is not None):
                raise ValueError(f"`do: {self.do}` {'needs' if needed else 'takes no'} {key}")
        if self.times and not self.every:
            raise ValueError("times goes with every")
        if self.probation is not None and self.do != "update":
            raise ValueError("probation goes with `do: update`")
        return self


def occurrences(
    events: Sequence[Event],
    written: dict[str, MeasuredProgram | None],
    running: Sequence[InstanceSpec],
    folder: Path,
    facts: Facts,
) -> list[EventSpec]:
    """In the order of their times. `written` has each instance's program. Raises InputError."""
    window_ns, found = sizing.window_ns(running), list[EventSpec]()
    for index, event in enumerate(events):
        try:
            threads = [each for each in running if each.process == event.instance]
            if event.instance and not threads:
                raise InputError(f"there is no instance {event.instance}. There are: {', '.join(written)}")
            program = written[event.instance] if event.instance else None
            if reason := next(_conflicts(event, program, threads), None):
                raise InputError(reason)
            spec = EventSpec(
                name=f"event{index + 1}",
                at_ns=event.at,
                mode=threads[0].mode if threads else "bare",
                program=programs.checked(_updated(program, event.program), folder, facts)
                if program and event.program
                else None,
                command=list(event.command or ()),
                probation_ns=_PROBATION_NS if event.probation is None else event.probation,
                **event.model_dump(include={"do", "instance", "expect"}),
            )
            found += _repeated(event, spec, window_ns, MAX_EVENTS - len(found))
        except InputError as error:
            raise InputError(f"events[{index}]: {error}") from error
    found.sort(key=lambda each: each.at_ns)
    for name in dict.fromkeys(each.instance for each in found if each.instance):
        _check_order(
            [each for each in found if each.instance == name], [i for i in running if i.process == name]
        )
    return found


def _conflicts(event: Event, program: MeasuredProgram | None, threads: list[InstanceSpec]) -> Iterator[str]:
    if not threads:
        return
    mode = traits.mode(threads[0].mode)
    if not program:
        yield f"{event.instance} is a monitor, and runs once. Give it `program: {{file: {programs.SAMPLE}}}`"
        return
    if mode.guest or program.measure == "survey" or traits.backend(threads[0].task.backend).out_of_band:
        yield "events reach no program in a guest, under EVL or in a survey"
    if event.do in ("exec", "healthcheck") and not mode.container:
        yield f"{event.do} needs a container, and the mode of {event.instance} is {threads[0].mode}"
    if event.do == "healthcheck" and bool(program.unit) == bool(event.command):
        yield "a health check is a unit's HealthCmd=, or else the event's command"
    if event.program and program.unit and event.program.model_fields_set - {"file", "image"}:
        yield "a unit is run as it is deployed, so its update gives only file or image"
    if event.probation is not None and not program.handover:
        yield f"only a handover has a probation, and {event.instance} lacks `handover: true`"


def _updated(program: MeasuredProgram, new: Program) -> MeasuredProgram:
    return program.model_copy(
        update={key: getattr(new, key) for key in {"file", "image", *new.model_fields_set}}
    )


def _repeated(event: Event, spec: EventSpec, window_ns: int, room: int) -> list[EventSpec]:
    every_ns = event.every or 0
    times = event.times or (max(1, (window_ns - event.at) // every_ns) if every_ns else 1)
    if times > room:
        raise InputError(f"a scenario may have {MAX_EVENTS:,} events, with their repeats")
    if (last_ns := event.at + (times - 1) * every_ns) >= window_ns:
        raise InputError(f"{format_duration(last_ns)} is outside the window of {format_duration(window_ns)}")
    return [
        spec.model_copy(
            update={"name": spec.name + f"-{n + 1}" * (times > 1), "at_ns": event.at + n * every_ns}
        )
        for n in range(times)
    ]


def _check_order(events: list[EventSpec], threads: list[InstanceSpec]) -> None:
    name, runs = threads[0].process, not is_dormant(threads[0], events)
    for event in events:
        if runs == (event.do == "start"):
            raise InputError(
                f"events: {name} is {'already' if runs else 'not'} running at "
                f"{format_duration(event.at_ns)}, so it cannot {event.do}"
                + ". Only a program with `threads: {}` waits for its first start"
                * runs
            )
        runs = event.do not in ("stop", "kill")
    if len({tuple(each.command) for each in events if each.do == "healthcheck"}) > 1:
        raise InputError(f"events: a container has one health check, and {name} is given several")
    if threads[0].task.measured_by in ("header", "both") and len(threads) * lives(events) > _MOST_LOGS:
        raise InputError(f"events: {name} may start {_MOST_LOGS // len(threads)} times in a scenario")


def is_dormant(instance: InstanceSpec, events: Sequence[EventSpec]) -> bool:
    """Whether it waits for an event to start it. `events` are its own."""
    return instance.task.measured_by == "none" and [each.do for each in itertools.islice(events, 1)] == [
        "start"
    ]


def lives(events: Sequence[EventSpec]) -> int:
    """The most times that their instance is started."""
    return 1 + sum(each.do in ("start", "restart", "update") for each in events)
