"""What was asked for, with every default filled in. docs/records.md is written from these classes.

A key of an experiment is recorded under its own name, with `_ns` after it if it is a duration.
"""
# ruff: noqa: RUF012 - pydantic gives each record its own copy of a default

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from rtcbench.agent import traits
from rtcbench.runfolder.record import Mark, Spec

# The axis that a scenario's stages make, and the cells that rtcbench adds to it.
AXIS = "stage"
UNTUNED = "untuned"
WITHOUT = "without-"


class EdgeRecord(Spec):
    """The GPIO lines of a task that edges release."""

    chip: str
    input: int
    output: int


class WindowRecord(Spec):
    """One window of EVL's time partitions. It is idle if it has no partition."""

    partition: int | None = None
    length_ns: int


class TaskRecord(Spec):
    """What one instance was asked to do. Each field becomes rt-monitor's option of the same name."""

    period_ns: int
    deadline_ns: int
    offset_ns: int = 0
    iterations: Annotated[int | None, Mark.LENGTH] = None
    duration_ns: Annotated[int | None, Mark.LENGTH] = None
    warmup: Annotated[int, Mark.LENGTH] = 0
    workload: str = "empty"
    size: int = 0
    policy: str = "fifo"
    priority: int = 0
    budget_ns: int | None = None
    cpu: int | None = None
    backend: str = "posix"
    sleep: str = "absolute"
    lock_memory: bool = True
    measured_by: str | None = None
    """Of a user's program: kernel, header, both, survey or none."""
    counters: list[str] = []
    edge: EdgeRecord | None = None
    windows: list[WindowRecord] = []
    partition: int | None = None

    def shifted(self, steps: int, steps_per_period: int, **changes: object) -> Self:
        offset_ns = self.offset_ns + steps * self.period_ns // steps_per_period
        return self.model_copy(update={"offset_ns": offset_ns, **changes})


class VolumeRecord(Spec):
    """`kind` is new, sent (from the host) or target."""

    kind: str
    source: Annotated[str, Mark.LABEL]
    destination: str
    access: str
    digest: Annotated[str | None, Mark.SYSTEM] = None


class ProgramRecord(Spec):
    """A user's own program. `digest` is an executable's SHA-256, or the ID that `podman images` shows."""

    image: Annotated[str, Mark.LABEL]
    digest: Annotated[str, Mark.SYSTEM]
    architecture: str
    size_bytes: Annotated[int, Mark.SYSTEM]
    command: list[str] = []
    thread: int | str | None = None
    executable: Annotated[bool, Mark.SYSTEM] = False
    environment: dict[str, str] = {}
    volumes: list[VolumeRecord] = []
    devices: Annotated[list[str], Mark.CONFINEMENT] = []
    network: Annotated[str | None, Mark.CONFINEMENT] = None
    ipc: Annotated[str | None, Mark.CONFINEMENT] = None
    pod: Annotated[str | None, Mark.CONFINEMENT] = None
    shm_mib: Annotated[int | None, Mark.CONFINEMENT] = None
    log_driver: Annotated[str | None, Mark.CONFINEMENT] = None
    runtime: Annotated[str | None, Mark.CONFINEMENT] = None
    units: Annotated[dict[str, str], Mark.CONFINEMENT, Mark.SYSTEM] = {}
    changes: Annotated[list[str], Mark.LABEL] = []
    """How the unit that ran differs from the user's."""
    handover: bool = False


class InstanceSpec(Spec):
    """What has one CSV: a monitor, a thread of the user's program `part_of`, or a chain `through` such."""

    name: Annotated[str, Mark.LABEL]
    mode: Annotated[str, Mark.CONFINEMENT]
    task: TaskRecord
    tenant: Annotated[str | None, Mark.CONFINEMENT] = None
    program: ProgramRecord | None = None
    files: str | None = None
    runtime: Annotated[str | None, Mark.CONFINEMENT] = None
    part_of: Annotated[str | None, Mark.LABEL] = None
    through: list[str] = []

    @property
    def process(self) -> str:
        """The name of what is started for it."""
        return self.part_of or self.name

    @property
    def kind(self) -> str:
        """Equal for instances that do the same, wherever and whenever they do it."""
        asked = self.set_up(Mark.LABEL, Mark.CONFINEMENT, Mark.LENGTH)
        asked["files"] = None
        asked["task"] |= dict.fromkeys(("offset_ns", "cpu", "edge", "counters"))
        return repr((asked, self.program and self.program.units, self.name if self.through else None))


class AggressorSpec(InstanceSpec):
    """`count` periodic monitors that serve as a load."""

    count: int = 1
    spread: bool = False

    def members(self) -> list[Self]:
        tasks = (self.task.shifted(n * self.spread, self.count) for n in range(self.count))
        return [
            self.model_copy(update={"name": f"{self.name}-{n}", "task": task})
            for n, task in enumerate(tasks, start=1)
        ]


class ReservationRecord(Spec):
    """What a load asks of rt-admit."""

    period_ns: int
    budget_ns: int
    deadline_ns: int | None = None


class LoadSpec(Spec):
    """A program that runs beside the monitors."""

    name: Annotated[str, Mark.LABEL]
    command: list[str]
    stressor: str | None = None
    program: ProgramRecord | None = None
    mode: str = "bare"
    cpu: int | None = None
    policy: str = "other"
    priority: int = 0
    tenant: str | None = None
    reservation: ReservationRecord | None = None
    expect: str | None = None


class EventSpec(Spec):
    """One occurrence of an event. `mode` is its instance's, and `program` the whole of a new version."""

    name: Annotated[str, Mark.LABEL]
    at_ns: int
    do: str
    instance: Annotated[str | None, Mark.LABEL] = None
    mode: Annotated[str, Mark.CONFINEMENT] = "bare"
    program: ProgramRecord | None = None
    command: list[str] = []
    probation_ns: int = 0
    expect: str | None = None


def runtime_of(member: InstanceSpec | LoadSpec) -> str | None:
    """The OCI runtime that it asks for, by its program's key or by its own."""
    own = member.runtime if isinstance(member, InstanceSpec) else None
    return (member.program and member.program.runtime) or own


class Boot(Spec):
    """How a scenario's boot differs from the run's usual one. Only equal ones can share a boot."""

    kernel: str | None = None
    image: str | None = None
    append: tuple[str, ...] = ()
    profile: Literal["fast", "full"] | None = None
    packages: tuple[str, ...] = ()
    hypervisor: Annotated[str | None, Mark.CONFINEMENT] = None
    xen_append: Annotated[tuple[str, ...], Mark.CONFINEMENT] = ()
    hold_cpu_latency: bool | None = None

    @property
    def into_xen(self) -> bool:
        """Whether the board starts a hypervisor, which then starts Linux."""
        return traits.mode(self.hypervisor or "").hosts_linux


USUAL_BOOT = Boot()


class VmRecord(Spec):
    """What a scenario asks of its guests."""

    memory_mib: int
    backing: str = "plain"
    priority: int | None = None
    weight: int | None = None
    scheduler: str | None = None
    ratelimit_ns: int | None = None
    append: tuple[str, ...] = ()


class TuningRequest(Spec):
    """`cpus` are the real-time ones. `added` is what the boot has for the sake of `settings` alone."""

    settings: list[str]
    cpus: Annotated[list[int], Mark.LABEL]
    added: Annotated[list[str], Mark.LABEL] = []


class TenantRecord(Spec):
    """A user whom the agent adds, and the limits that it gives them."""

    name: str
    allowance_percent: int
    memory_mib: int
    processes: int
    background_percent: int | None = None
    pause_ns: int | None = None
    inheritance: bool = False


class GroupBudgetsRecord(Spec):
    """The real-time work that each of two groups may do on each core, in each period."""

    period_ns: int
    instances_ns: int
    neighbours_ns: int


class TraceRecord(Spec):
    """The kernel's trace is kept for the `keep` worst jobs whose `metric` is above `threshold_ns`."""

    threshold_ns: int
    metric: Literal["wakeup", "response"]
    keep: int


class ScenarioSpec(Spec):
    """One scenario in one cell and repetition."""

    name: Annotated[str, Mark.LABEL]
    cell: Annotated[str | None, Mark.LABEL] = None
    parameters: dict[str, Any] = {}
    """The values that the sweep gave this cell."""
    repetition: Annotated[int, Mark.LABEL] = 1
    position: Annotated[int, Mark.LABEL] = 0
    """Its place in the whole experiment."""
    turn: Annotated[int, Mark.LABEL] = 0
    """Its place in the running order."""
    boot: Annotated[Boot, Mark.SYSTEM] = USUAL_BOOT
    vm: Annotated[VmRecord | None, Mark.CONFINEMENT] = None
    tuning_request: Annotated[TuningRequest | None, Mark.SYSTEM] = None
    instances: Sequence[InstanceSpec]
    services: list[InstanceSpec] = []
    """The programs that ran with no measured thread."""
    aggressors: Sequence[AggressorSpec] = []
    loads: Sequence[LoadSpec] = []
    events: Sequence[EventSpec] = []
    tenants: Annotated[list[TenantRecord], Mark.CONFINEMENT] = []
    group_budgets: GroupBudgetsRecord | None = None
    trace: TraceRecord | None = None

    @property
    def running(self) -> list[InstanceSpec]:
        """The services, and the instances that are not chains."""
        return [*self.services, *(each for each in self.instances if not each.through)]

    @property
    def monitors(self) -> list[InstanceSpec]:
        """All that take part in the shared start: the instances, and every aggressor."""
        return [*self.running, *(member for group in self.aggressors for member in group.members())]

    @property
    def groups(self) -> list[tuple[InstanceSpec, int]]:
        """The same with each group of aggressors once, and how many each stands for."""
        return [*((each, 1) for each in self.running), *((each, each.count) for each in self.aggressors)]

    @property
    def members(self) -> list[InstanceSpec | LoadSpec]:
        """The instances, the groups of aggressors and the loads."""
        return [*self.running, *self.aggressors, *self.loads]
