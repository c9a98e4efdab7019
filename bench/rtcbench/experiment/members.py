"""What runs in a scenario, as the user writes it: tasks, instances and loads."""

import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, model_validator

from rtcbench.agent import traits
from rtcbench.agent.descriptors import CPU_TIME, EVENTS
from rtcbench.experiment.workloads import WORKLOADS
from rtcbench.units import DurationNs
from rtcbench.userfile import ANY_CASE, UserModel

MAX_INSTANCES = 1024
MAX_COUNTERS = 12
MAX_WINDOWS = 256
MAX_THREADS = 64
# The keys of a program that go to Podman as they are.
CONTAINER_KEYS = {"environment", "devices", "network", "ipc", "shm_mib", "runtime", "pod", "log_driver"}


def among(choices: Collection[str]) -> BeforeValidator:
    """Like a Literal, for the names in a table."""

    def check(given: Any) -> Any:
        if str(given) not in choices:
            raise ValueError(f"{given!r} is not one of {', '.join(choices)}")
        return given

    return BeforeValidator(check, json_schema_input_type=Literal[*choices])


def _safe_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(
            f"{name!r} cannot name a file or a container: use up to 64 letters, digits, '_', '.' and '-', "
            "starting with a letter or digit"
        )
    return name


def thread_label(instance: str, thread: int | str) -> str:
    """What a thread's samples are called. A thread's own name can hold any character."""
    return f"{instance}.{re.sub(r'[^A-Za-z0-9_.-]', '_', str(thread))}"


def safe_names(texts: Iterable[str]) -> list[str]:
    """A distinct `Name` that is like each text."""
    names: dict[str, str] = {}
    for number, text in enumerate(texts, start=1):
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", text).lstrip("_.-")[:48] or "unnamed"
        while name.lower() in names:
            name += f"-{number}"
        names[name.lower()] = name
    return list(names.values())


def _tenant_name(given: Any) -> str:
    if not (isinstance(given, str) and re.fullmatch(r"[a-z][a-z0-9-]{0,19}", given)):
        raise ValueError(
            f"{given!r} cannot name a user: use up to 20 small letters, digits and '-', a letter first"
        )
    return given


def _counter_names(given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name.replace("-", "_") for name in given)
    for name in names:
        if name != CPU_TIME and name not in EVENTS:
            raise ValueError(f"{name!r} is not one of {CPU_TIME}, {', '.join(EVENTS)}")
        if names.count(name) > 1:
            raise ValueError(f"{name} is given twice")
    return names


def _thread(given: int | str) -> int | str:
    if isinstance(given, int) and given < 1:
        raise ValueError("the IDs of a container's threads start at 1")
    if isinstance(given, str) and not 0 < len(given.encode()) <= 15:
        raise ValueError("Linux keeps only the first 15 bytes of a thread's name, so give 1 to 15")
    return given


Name = Annotated[str, AfterValidator(_safe_name)]
TenantName = Annotated[str, BeforeValidator(_tenant_name)]
Mode = Annotated[str, among(traits.MODES), ANY_CASE]
Cpu = Annotated[StrictInt, Field(ge=0, le=1023)]
Word = Annotated[str, Field(coerce_numbers_to_str=True, pattern=r"^[^\x00]*$")]
Counters = Annotated[
    tuple[Annotated[str, ANY_CASE], ...], Field(max_length=MAX_COUNTERS), AfterValidator(_counter_names)
]
Partition = Annotated[StrictInt, Field(ge=0, lt=MAX_WINDOWS)]
_Path = Annotated[str, Field(pattern=r"^[^\x00]+$")]
_Runtime = Annotated[str, Field(pattern=r"^[\w./-]+$")]
_Thread = Annotated[StrictInt | str, AfterValidator(_thread)]
_Line = Annotated[StrictInt, Field(ge=0, le=65535)]


class Edge(UserModel):
    """Two lines of one GPIO chip."""

    chip: Annotated[str, Field(min_length=1, max_length=64)]
    """The chip's label, or its name as gpiochipN."""
    input: _Line
    """The line whose edges release the jobs."""
    output: _Line
    """The line on which each job answers."""

    @model_validator(mode="after")
    def _two_lines(self) -> Self:
        if self.input == self.output:
            raise ValueError("input and output must be two lines")
        return self


class Window(UserModel):
    """A stretch of the frame in which one partition runs, or none."""

    partition: Partition | None = None
    """The partition that runs. Without one the window is idle."""
    length: Annotated[DurationNs, Field(gt=0)]
    """How long the window lasts."""


class Task(UserModel):
    """Each level overrides only the keys that it gives: the experiment, then a scenario, then an instance."""

    period: DurationNs = 1_000_000
    """The time from one release to the next, at least 10us."""
    deadline: DurationNs | None = None
    """How long after its release a job must have ended. By default, the period."""
    offset: DurationNs = 0
    """The time from the scenario's shared start to the first release."""
    iterations: Annotated[StrictInt, Field(ge=1)] | None = None
    """How many jobs to record. Without this or a duration, 5000."""
    duration: DurationNs | None = None
    """How long to record, in place of iterations."""
    warmup: Annotated[StrictInt, Field(ge=0, le=1_000_000)] = 10
    """How many unrecorded jobs run before the start."""
    workload: Annotated[str, among(WORKLOADS), ANY_CASE] = "empty"
    """What each job does."""
    size: Annotated[StrictInt, Field(ge=0, le=4_000_000_000)] = 0
    """How much of its workload one job does."""
    policy: Annotated[str, among(traits.POLICIES), ANY_CASE] = "fifo"
    """The scheduling policy. Only the evl back end has quota and tp."""
    priority: Annotated[StrictInt, Field(ge=1, le=99)] = 80
    """The real-time priority, under every policy but deadline and other."""
    budget: DurationNs | None = None
    """The CPU time in each period, under the policies deadline and quota."""
    cpu: Cpu | None = 1
    """The CPU to which the task is pinned. null leaves it unpinned."""
    backend: Annotated[str, among(traits.BACKENDS), ANY_CASE] = "posix"
    """Whose threads and timers the monitor uses. evl needs the Yocto image."""
    sleep: Annotated[str, among(("absolute", "relative")), ANY_CASE] = "absolute"
    """absolute sleeps until the next release. relative sleeps one period after each job, and so drifts."""
    lock_memory: StrictBool = True
    """Whether the monitor locks its memory, so that no page fault delays a job."""
    counters: Counters = ()
    """Further columns for each job, such as cpu_ns, migrations or cycles."""
    edge: Edge | None = None
    """GPIO lines whose edges release the jobs, in place of the clock."""
    windows: Annotated[tuple[Window, ...], Field(max_length=MAX_WINDOWS)] = ()
    """The CPU's frame of time partitions, under the policy tp."""
    partition: Partition | None = None
    """The partition in which the task runs, under the policy tp."""

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.iterations is not None and self.duration is not None:
            raise ValueError("give iterations or duration, not both")
        return self


class Program(UserModel):
    """A program of your own, with what its container needs. Paths start at the experiment's folder."""

    image: _Path | None = None
    """An OCI or Docker archive of its image."""
    file: _Path | None = None
    """In place of an image: a static executable, or rtcbench:loop for the sample that hands over."""
    command: tuple[Word, ...] = ()
    """What would follow the image's name in `podman run`. For a file, its arguments."""
    environment: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], Word] = Field(default_factory=dict)
    """Its variables."""
    volumes: Annotated[tuple[Word, ...], Field(max_length=64)] = ()
    """Each is SOURCE:/PATH[:ro|:keep]. SOURCE is a name, a ./file of yours, or a /path of the target's."""
    devices: Annotated[tuple[Word, ...], Field(max_length=64)] = ()
    """Devices of the target's, as `podman run --device` takes them."""
    network: Annotated[Literal["none", "host", "bridge", "pasta", "slirp4netns"], ANY_CASE] | None = None
    """Its network. By default it has none."""
    ipc: Annotated[Literal["private", "host"], ANY_CASE] | None = None
    """host gives it the target's own IPC and /dev/shm."""
    shm_mib: Annotated[StrictInt, Field(ge=1, le=1 << 20)] | None = None
    """The size of its /dev/shm, or of its pod's. Podman's default is 62.5 MiB."""
    runtime: _Runtime | None = None
    """The target's OCI runtime that starts it, in place of crun."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.image, self.file))) not in ((0, 1) if getattr(self, "unit", None) else (1,)):
            raise ValueError(
                "give one of image, file and unit" if hasattr(self, "unit") else "give image or file"
            )
        if self.shm_mib and self.ipc == "host":
            raise ValueError("shm_mib cannot size the target's own /dev/shm, which `ipc: host` gives it")
        return self


class MeasuredProgram(Program):
    """A program of your own that is measured in rt-monitor's place."""

    unit: _Path | None = None
    """The Quadlet file that deploys it. With image or file, that stands for the unit's Image=."""
    pod: Name | None = None
    """Instances that name the same pod share its IPC, /dev/shm and network."""
    log_driver: Annotated[Literal["k8s-file", "journald", "none"], ANY_CASE] | None = None
    """Where Podman puts its output. By default k8s-file."""
    measure: Annotated[Literal["kernel", "header", "both", "survey"], ANY_CASE] = "kernel"
    """Where its jobs' times come from: the kernel's events, rtcbench.h, or both. survey is for `inspect`."""
    handover: StrictBool = False
    """Whether it uses rt-handover.h, so that an update takes over its state between two periods."""
    thread: _Thread | None = None
    """The one thread to measure, by its name or its ID in the container. By default, the main one."""
    threads: Annotated[dict[_Thread, Task], Field(max_length=MAX_THREADS)] | None = None
    """Several, each with the keys in which its task differs. With {}, the program only serves the others."""

    @model_validator(mode="after")
    def _one_choice(self) -> Self:
        if self.thread and self.measure != "kernel":
            raise ValueError("thread goes with `measure: kernel`; with the header, its caller is measured")
        if self.threads is not None and (self.thread or self.measure == "survey"):
            raise ValueError(f"give threads or {'thread' if self.thread else '`measure: survey`'}, not both")
        if self.unit and (keys := sorted(self.model_fields_set & {*CONTAINER_KEYS, "command", "volumes"})):
            raise ValueError(f"a unit is run as it is deployed, so put {keys[0]} into the unit")
        if self.handover and (self.unit or (self.measure != "header" and self.threads != {})):
            raise ValueError(
                "handover needs image or file, and `measure: header` to tell jobs from standing by"
            )
        if self.pod and self.ipc:
            raise ValueError("a pod has its own IPC, so give pod or ipc, not both")
        return self


class Chain(UserModel):
    """Data that passes through threads of one or several programs."""

    name: Name
    """It also names the chain's CSV."""
    through: Annotated[tuple[str, ...], Field(min_length=2, max_length=MAX_THREADS)]
    """Its stages in order, each as instance.thread, or an instance that has one measured thread."""
    deadline: Annotated[DurationNs, Field(gt=0)] | None = None
    """The most that may pass from the first stage's release to the last one's end. By default, its period."""


class Instances(UserModel):
    """A group of monitors that are alike."""

    mode: Mode
    """Where each runs: as a plain process, in a container or in a guest."""
    name: Name | None = None
    """By default <mode>-<n>. With a count, the members are <name>-<n>."""
    count: Annotated[StrictInt, Field(ge=1, le=MAX_INSTANCES)] = 1
    """How many there are."""
    spread: StrictBool = False
    """Whether their releases are moved evenly over the period."""
    tenant: TenantName | None = None
    """One of the experiment's tenants, as whom they run. The mode must be rootless."""
    program: MeasuredProgram | None = None
    """A program of your own, in place of rt-monitor."""
    runtime: _Runtime | None = None
    """The OCI runtime of their containers, in place of crun. The quick image gets runc if it is named."""
    cpus: Annotated[tuple[Cpu, ...], Field(min_length=1)] | None = None
    """CPUs that the members take in turn, in place of task.cpu."""
    files: Annotated[str, among(("shared", "copied")), ANY_CASE] | None = None
    """Whether the members run the same executable and data, or each a copy."""
    split: tuple[Annotated[Literal["size", "budget"], ANY_CASE], ...] = ()
    """Keys of the task that give a total, which is shared out among the members."""
    task: Task = Task()
    """The keys in which their task differs from the scenario's."""


class Reservation(UserModel):
    """What a tenant's load asks of rt-admit."""

    period: DurationNs
    """How often the budget is renewed, from 100us to 1s."""
    budget: DurationNs
    """The CPU time in each period, at least 50us."""
    deadline: DurationNs | None = None
    """By when in each period it has had its budget. By default, the period."""


class Load(UserModel):
    """A stress-ng stressor, a command or a program that runs while the monitors measure."""

    stressor: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]*$")] | None = None
    """One worker of this stress-ng stressor, such as cpu, vm or hdd."""
    options: tuple[Word, ...] = ()
    """Further arguments for stress-ng."""
    command: Annotated[tuple[Word, ...], Field(min_length=1)] | None = None
    """In place of a stressor: one of the target's programs and its arguments. No shell reads them."""
    program: Program | None = None
    """In place of a stressor or command: a container image of your own."""
    cpus: Annotated[tuple[Cpu | None, ...], Field(min_length=1, max_length=64)]
    """One copy runs on each entry. null leaves that copy unpinned."""
    count: Annotated[StrictInt, Field(ge=0, le=64)] | None = None
    """A number of copies, which take the cpus in turn, in place of one for each entry."""
    mode: Mode | None = None
    """Where it runs. By default bare, or rootless for a program or a tenant."""
    policy: Annotated[Literal["other", "fifo", "rr"], ANY_CASE] = "other"
    """Its scheduling policy."""
    priority: Annotated[StrictInt, Field(ge=1, le=98)] | None = None
    """Its priority under fifo or rr. The agent watches it from one above."""
    tenant: TenantName | None = None
    """One of the experiment's tenants, as whom it runs."""
    reservation: Reservation | None = None
    """The CPU time that it asks for, as a tenant."""
    expect: Annotated[Literal["refusal", "process-limit", "memory-limit"], ANY_CASE] | None = None
    """What a tenant's load must run into, or else the scenario is invalid."""

    @model_validator(mode="after")
    def _goes_together(self) -> Self:
        if traits.policy(self.policy).priority == (self.priority is None):
            raise ValueError("the policies fifo and rr need a priority, and other takes none")
        if (self.reservation or self.expect) and not self.tenant:
            raise ValueError(f"{'reservation' if self.reservation else 'expect'} needs a tenant")
        if self.expect == "refusal" and not self.reservation:
            raise ValueError("expect: refusal needs a reservation to ask for")
        if sum(kind is not None for kind in (self.stressor, self.command, self.program)) != 1:
            raise ValueError("give either stressor or command, or else program")
        if self.program and self.mode and not traits.mode(self.mode).container:
            raise ValueError(f"a program runs in a container, so its mode cannot be {self.mode}")
        if self.options and not self.stressor:
            raise ValueError("options go with a stressor; put a command's in its own list")
        return self
