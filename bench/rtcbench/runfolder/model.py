"""run.json, format 1. Each of its records joins what was asked (spec.py) to what happened (outcome.py).

Stored results must open in every later release, so a new field needs a default, and no field changes
its name or meaning without a new format number and a migration.
"""
# ruff: noqa: RUF012 - pydantic gives each record its own copy of a default

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from rtcbench.runfolder.outcome import (
    NOT_RUN,
    AggressorOutcome,
    EventOutcome,
    Granted,
    InstanceOutcome,
    LoadOutcome,
    ScenarioOutcome,
)
from rtcbench.runfolder.record import STORED, Mark, Record
from rtcbench.runfolder.spec import (
    USUAL_BOOT,
    AggressorSpec,
    Boot,
    EventSpec,
    InstanceSpec,
    LoadSpec,
    ScenarioSpec,
    TaskRecord,
)

__all__ = [
    "CSV_COLUMNS",
    "FORMAT",
    "LOAD_OUTCOMES",
    "NOT_RUN",
    "USUAL_BOOT",
    "About",
    "AggressorRecord",
    "Boot",
    "Clock",
    "Environment",
    "EventRecord",
    "Granted",
    "InstanceRecord",
    "LoadRecord",
    "PrunedCell",
    "Record",
    "RunRecord",
    "ScenarioRecord",
    "Shard",
    "TaskRecord",
]

FORMAT = 1
CSV_COLUMNS = ("iteration", "release_ns", "wakeup_ns", "exec_ns", "cpu", "missed")
LOAD_OUTCOMES = tuple(LoadOutcome.model_fields)

Clock = Literal["virtual", "host"]


class InstanceRecord(InstanceOutcome, InstanceSpec):
    """One monitor."""


class AggressorRecord(AggressorOutcome, AggressorSpec, InstanceRecord):
    """A group of monitors that served as a load."""


class LoadRecord(LoadOutcome, LoadSpec):
    """A program that ran beside the monitors."""

    @property
    def asked(self) -> dict[str, Any]:
        return self.set_up()


class EventRecord(EventOutcome, EventSpec):
    """Something that was done during the window."""


class ScenarioRecord(ScenarioOutcome, ScenarioSpec):
    """One scenario in one cell and repetition."""

    instances: list[InstanceRecord]
    aggressors: list[AggressorRecord] = []
    loads: list[LoadRecord] = []
    events: list[EventRecord] = []

    @classmethod
    def pending(cls, spec: ScenarioSpec) -> Self:
        """The record of a scenario that has not run."""
        members = {
            key: [dict(each) for each in getattr(spec, key)]
            for key in ("instances", "aggressors", "loads", "events")
        }
        return cls(**dict(spec) | members, verdict="invalid", reason=NOT_RUN)


class PrunedCell(Record):
    """A cell of a sweep that cannot be run, and so is no part of the run."""

    scenario: str
    cell: str
    parameters: dict[str, Any]
    reason: str


class Shard(Record):
    number: int
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"


class About(Record):
    """What the user said of a run, to know it by later."""

    label: str | None = None
    commit: str | None = None


class Environment(Record):
    """Where the run took place. What the target never got to report is None."""

    target: Annotated[str, Mark.IDENTITY]
    clock: Annotated[Clock, Mark.IDENTITY, Mark.MACHINE]
    emulated: Annotated[bool, Mark.MACHINE]
    board: Annotated[str | None, Mark.IDENTITY, Mark.MACHINE] = None
    kernel: Annotated[str | None, Mark.IDENTITY, Mark.BOOT] = None
    kernel_config: Annotated[str | None, Mark.BOOT] = None
    """A key of the run's `kernel_configs`."""
    cmdline: Annotated[str | None, Mark.IDENTITY, Mark.BOOT] = None
    backend: str | None = None
    profile: Annotated[str | None, Mark.IDENTITY, Mark.MACHINE] = None
    qemu: Annotated[str | None, Mark.IDENTITY] = None
    podman: Annotated[str | None, Mark.IDENTITY] = None
    crun: Annotated[str | None, Mark.IDENTITY] = None
    image_digest: Annotated[str | None, Mark.IDENTITY] = None
    packages: dict[str, str] = {}
    """Every package of the image, with its version."""
    tuning: Annotated[dict[str, str], Mark.BOOT] = {}
    """The target's settings as they were found. One that it lacks reads `unavailable`."""

    @property
    def label(self) -> str:
        """What must stand beside every figure measured here."""
        if not self.emulated:
            return f"measured on {self.board or self.target}"
        return f"emulated, {self.clock} clock" + (f", {self.profile} profile" if self.profile else "")

    def changes(self, found: Mapping[str, object]) -> list[str]:
        """Where `found` contradicts what is recorded here."""
        pairs = {key: (getattr(self, key), found.get(key)) for key in self.marked(Mark.IDENTITY)}
        return [
            f"{key} was {old}, and is now {new}"
            for key, (old, new) in pairs.items()
            if old and new and old != new
        ]


class RunRecord(Record):
    """The whole of run.json. `experiment` is the user's file after `--set`."""

    format: int = FORMAT
    rtcbench: str
    """The version that wrote it."""
    name: str
    started: str
    """The time in UTC."""
    about: About = About()
    experiment: dict[str, Any]
    environment: Environment
    scenarios: list[ScenarioRecord]
    """One for each scenario, cell and repetition, those not yet run included."""
    pruned: list[PrunedCell] = []
    shard: Shard | None = None
    failure: str | None = None
    """Why the last boot ended early."""
    kernel_configs: dict[str, str] = {}
    """The options that are set in each kernel, a line each."""

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        """Read a stored run, which may have a later release's fields."""
        options["context"] = STORED
        return super().model_validate(obj, **options)

    @property
    def valid(self) -> bool:
        return all(scenario.valid for scenario in self.scenarios)

    @property
    def label(self) -> str:
        """The environment's label, with the profiles that the scenarios chose in place of the usual one."""
        usual = self.environment.profile
        profiles = sorted({scenario.boot.profile or usual for scenario in self.scenarios}) if usual else []
        return self.environment.model_copy(update={"profile": " or ".join(profiles) or usual}).label
