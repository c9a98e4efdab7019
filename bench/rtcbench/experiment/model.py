"""The experiment file and its scenarios, as the user writes them. members.py has what runs in a scenario."""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    ModelWrapValidatorHandler,
    PlainSerializer,
    PrivateAttr,
    StrictBool,
    StrictInt,
    model_validator,
)

from rtcbench.experiment.events import MAX_EVENTS, Event
from rtcbench.experiment.members import (
    MAX_INSTANCES,
    Chain,
    Instances,
    Load,
    Name,
    Task,
    TenantName,
    among,
    thread_label,
)
from rtcbench.experiment.tuning import Ablate, Settings, Stages
from rtcbench.units import DurationNs
from rtcbench.userfile import ANY_CASE, UserModel

MAX_REPETITIONS = 1000
MAX_TENANTS = 32
MOST_KEPT = 2000
_REAL_TIME_SHARE = 0.95  # Linux's default sched_rt_runtime_us


def _unique(key: str, names: Iterable[str]) -> None:
    seen: set[str] = set()
    for name in names:
        # Results are copied to file systems that ignore case.
        if name.lower() in seen:
            raise ValueError(f"{key}: the name {name} is used twice")
        seen.add(name.lower())


def _axis(given: Any) -> Any:
    if isinstance(given, dict) and all(isinstance(changes, dict) for changes in given.values()):
        given = {str(name): changes for name, changes in given.items()}
    elif not isinstance(given, list):
        raise ValueError("expected a list of values, or names that each have `key: value` lines")
    if not given:
        raise ValueError("an axis needs at least one value")
    if len(set(map(repr, given))) < len(given):
        raise ValueError("a value is listed twice. To measure a cell twice, use repetitions")
    return given


def _percent(given: Any) -> int:
    if not (match := re.fullmatch(r"\s*([0-9]{1,4})\s*%\s*", str(given))):
        raise ValueError(f"{given!r} is not a whole percentage of one core, such as 30%")
    return int(match[1])


def _with_percent(value: int) -> str:
    return f"{value}%"


def _above_zero(value_ns: int) -> int:
    if not value_ns:
        raise ValueError("must be above zero, or every job would be a spike")
    return value_ns


Axis = list[JsonValue] | dict[str, dict[str, JsonValue]]
Sweep = dict[
    Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")], Annotated[Axis, BeforeValidator(_axis)]
]
Sentence = Annotated[str, Field(min_length=1, max_length=1000)]
_Arguments = tuple[Annotated[str, Field(pattern=r"^[!#-~]+$")], ...]
_Percent = Annotated[int, BeforeValidator(_percent), PlainSerializer(_with_percent)]
_Profile = Annotated[Literal["fast", "full"], ANY_CASE]
_Repetitions = Annotated[StrictInt, Field(ge=1, le=MAX_REPETITIONS)]


class Finding(UserModel):
    """Something that an experiment sets out to show, which its report lists beside the results."""

    claim: Sentence
    """What should be seen."""
    see: Sentence | None = None
    """Where in the report to look."""
    not_emulated: Sentence | None = None
    """Why an emulated run cannot show it."""


class Tenant(UserModel):
    """An untrusted user."""

    name: TenantName
    """What instances and loads call it."""
    allowance: _Percent = 0
    """The most that its reservations may add up to, as a percentage of one core, such as 30%."""
    memory_mib: Annotated[StrictInt, Field(ge=128, le=1 << 20)] = 256
    """The limit on its memory."""
    processes: Annotated[StrictInt, Field(ge=64, le=1 << 16)] = 256
    """The limit on the number of its processes."""
    background: Annotated[_Percent, Field(ge=1, le=100)] | None = None
    """The most of a reserved core that its ordinary threads may have. By default, all that is left."""
    pause: Annotated[DurationNs, Field(ge=1000, le=10**9, multiple_of=1000)] | None = None
    """The most by which a period may exceed its budget. For so long it can hold a lock of the kernel's."""
    inheritance: StrictBool = False
    """Whether it may have priority-inheriting locks, through which it can escape its budget."""


class GroupBudgets(UserModel):
    """The real-time work that the instances, and all their neighbours, may do on each core."""

    period: DurationNs
    """How often the budgets are renewed."""
    instances: DurationNs
    """The instances' CPU time in each period."""
    neighbours: DurationNs
    """The CPU time of the loads and aggressors in each period."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if any(value < 1000 or value % 1000 for value in (self.period, self.instances, self.neighbours)):
            raise ValueError("the kernel takes each of these in whole microseconds, above zero")
        if self.instances + self.neighbours > _REAL_TIME_SHARE * self.period:
            raise ValueError(
                f"instances and neighbours may have {_REAL_TIME_SHARE:.0%} of the period together"
            )
        return self


class Vm(UserModel):
    """What every Xen or KVM guest of a scenario gets."""

    memory_mib: Annotated[StrictInt, Field(ge=128, le=1 << 20, multiple_of=2)] = 256
    """Each guest's memory. Samples and workload may take half."""
    backing: Annotated[Literal["plain", "locked", "hugepages"], ANY_CASE] = "plain"
    """Under KVM, the kind of the target's memory that a guest is given."""
    priority: Annotated[StrictInt, Field(ge=1, le=99)] | None = None
    """Under KVM, the SCHED_FIFO priority of the instances' vCPU threads."""
    weight: Annotated[StrictInt, Field(ge=1, le=65535)] | None = None
    """Under Xen, the instances' weight in a credit scheduler."""
    scheduler: Annotated[str, Field(pattern=r"^[a-z0-9]{1,16}$")] | None = None
    """Xen's scheduler, such as credit or credit2."""
    ratelimit: DurationNs | None = None
    """Under Xen, how long a vCPU runs before another may preempt it: 0us, or 100us to 30ms."""
    append: _Arguments = ()
    """More arguments for the guests' kernels."""


class Trace(UserModel):
    """A kernel trace of the worst jobs, from which their causes are named."""

    threshold: Annotated[DurationNs, AfterValidator(_above_zero)]
    """A job is a spike if its metric is above this."""
    metric: Annotated[Literal["wakeup", "response"], ANY_CASE] = "wakeup"
    """Which of a job's times is held to the threshold."""
    keep: Annotated[StrictInt, Field(ge=1, le=MOST_KEPT)] = 100
    """How many of the worst spikes keep their trace."""


class Scenario(UserModel):
    """Instances and loads that run together."""

    name: Name
    """It also names the scenario's folder of results."""
    task: Task = Task()
    """The keys in which its task differs from the experiment's."""
    instances: Annotated[tuple[Instances, ...], Field(min_length=1)]
    """What is measured."""
    chains: Annotated[tuple[Chain, ...], Field(max_length=64)] = ()
    """Paths through the threads of its programs, each measured from end to end."""
    aggressors: tuple[Instances, ...] = ()
    """Periodic monitors that serve as a load, for as long as the instances run."""
    repetitions: _Repetitions | None = None
    """In place of the experiment's number."""
    loads: Annotated[tuple[Load, ...], Field(max_length=64)] = ()
    """Programs that run beside the instances."""
    events: Annotated[tuple[Event, ...], Field(max_length=MAX_EVENTS)] = ()
    """What is done during the window, such as an update."""
    group_budgets: GroupBudgets | None = None
    """One real-time budget for the instances, and one for their neighbours."""
    sweep: Sweep = Field(default_factory=dict)
    """Further axes, for this scenario alone."""
    kernel: Annotated[str, among(("rt", "stock")), ANY_CASE] | None = None
    """The kernel that it needs: one with PREEMPT_RT, or one without."""
    image: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """An image file, with a kernel, packages, overlay or arguments for this scenario's quick image."""
    append: _Arguments = ()
    """Arguments that it needs on the kernel's command line."""
    profile: _Profile | None = None
    """In place of the experiment's boot profile."""
    hold_cpu_latency: StrictBool | None = None
    """In place of the experiment's choice."""
    vm: Vm = Vm()
    """What its guests get, in the modes xen and kvm."""
    tuning: Settings = ()
    """Named settings that are held while it runs, each as name or name=value."""
    stages: Stages = Field(default_factory=dict)
    """Named lists of settings. It runs untuned, and then with each stage added to the last."""
    ablate: Ablate = False
    """Also run it with all the stages' settings but one: true for each of them, or a list of some."""
    trace: Trace | None = None
    """In place of the experiment's trace. null turns that off."""
    _written: dict[str, Any] = PrivateAttr()

    @property
    def written(self) -> dict[str, Any]:
        """The scenario as the file has it, from which its variants are made."""
        return self._written

    def load_cpus(self) -> list[tuple[int | None, ...]]:
        """The CPU of each copy of each load. Those with a `count` take turns, where the last left off."""
        turns = itertools.count()
        return [
            load.cpus
            if load.count is None
            else tuple(load.cpus[next(turns) % len(load.cpus)] for _ in range(load.count))
            for load in self.loads
        ]

    def aggressor_names(self) -> list[str]:
        return [group.name or f"aggressor{n}" for n, group in enumerate(self.aggressors, start=1)]

    def instance_names(self) -> list[list[str]]:
        """The names in each group: its own, or `<mode>-<n>` with n counted through the scenario."""
        used: dict[str, int] = {}
        names = []
        for group in self.instances:
            stem = group.name or group.mode
            if group.name and group.count == 1:
                names.append([stem])
                continue
            first = used.get(stem, 0) + 1
            used[stem] = first + group.count - 1
            names.append([f"{stem}-{n}" for n in range(first, first + group.count)])
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name.lower() in ("run.json", "console.log", "report.html"):
            raise ValueError(f"name: {self.name} is a file of the run folder")
        if (total := sum(group.count for group in (*self.instances, *self.aggressors))) > MAX_INSTANCES:
            raise ValueError(f"instances: {total} is above the limit of {MAX_INSTANCES}")
        groups = zip(self.aggressor_names(), self.aggressors, strict=True)
        others = [f"{name}-{n}" for name, group in groups for n in range(1, group.count + 1)]
        others += [
            thread_label(name, thread)
            for group, names in zip(self.instances, self.instance_names(), strict=True)
            for name in names
            for thread in (group.program and group.program.threads) or ()
        ]
        _unique("instances", names := [*(name for names in self.instance_names() for name in names), *others])
        _unique("chains", [*names, *(chain.name for chain in self.chains)])
        if any({"iterations", "duration"} & group.task.model_fields_set for group in self.aggressors):
            raise ValueError("aggressors: they run as long as the instances do, so give them no length")
        if any(group.program for group in self.aggressors):
            raise ValueError("aggressors: they are monitors. Give a program of your own under `loads`")
        if any(group.cpus for group in self.aggressors):
            raise ValueError("aggressors: cpus is for instances. Give each CPU a group with its task.cpu")
        return self

    @model_validator(mode="wrap")
    @classmethod
    def _remember(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        scenario = validate(data)
        if isinstance(data, dict):
            scenario._written = data
        return scenario


class Experiment(UserModel):
    """What to measure, and under which conditions."""

    name: Name
    """Up to 64 letters, digits, '_', '.' and '-'. It also names the run's folder."""
    description: str = ""
    """Free text."""
    findings: tuple[Finding, ...] = ()
    """What the experiment sets out to show, for the report."""
    profile: _Profile = "fast"
    """How the quick image boots. full has user sessions, as a board does, and is the default with a unit."""
    repetitions: _Repetitions = 1
    """How often each scenario runs, each time in its own boot where the target can reboot."""
    hold_cpu_latency: StrictBool = True
    """Whether /dev/cpu_dma_latency is held at 0, which keeps the cores out of deep idle states."""
    task: Task = Task()
    """The defaults of every instance's task."""
    sweep: Sweep = Field(default_factory=dict)
    """Axes, each a scenario's key and a list of its values. Every combination is run."""
    seed: StrictInt = 1
    """It decides the order in which a sweep's cells run."""
    tenants: Annotated[tuple[Tenant, ...], Field(max_length=MAX_TENANTS)] = ()
    """Untrusted users for instances and loads to run as."""
    trace: Trace | None = None
    """Keep a kernel trace of each scenario's worst jobs."""
    explain: StrictBool = False
    """Count each wake-up's instructions by kernel function. It needs the quick image's virtual clock."""
    scenarios: Annotated[tuple[Scenario, ...], Field(min_length=1)]
    """What runs. Without a sweep they run in this order."""
    _folder: Path = PrivateAttr(Path())

    @property
    def folder(self) -> Path:
        """Where the paths in the file are taken from."""
        return self._folder

    def read_from(self, folder: Path) -> Self:
        """The same, with its paths from there. A unit needs the systemd that deploys it."""
        self._folder = folder
        units = any(
            group.program and group.program.unit for each in self.scenarios for group in each.instances
        )
        return self.model_copy(
            update={"profile": "full"} if units and "profile" not in self.model_fields_set else {}
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _unique("tenants", (tenant.name for tenant in self.tenants))
        _unique("scenarios", (scenario.name for scenario in self.scenarios))
        return self
