"""What the host and the agent say to each other: the job, its stages, and each scenario's result."""

import json
import zlib
from typing import Any, NotRequired, TypedDict

# Settings that a killed job has left for the next to put back. A reboot ends them all, and this file too.
JOURNAL = "run/rtcbench-tuning.journal"
# What programs are given lies here, in memory, for the length of a scenario.
PROGRAMS = "/dev/shm/rtcbench"
KERNEL_CONFIG = "kernel-config.gz"  # beside the first result of each boot
CHANNEL_INSIDE = "/run/rt-handover"  # where a container finds what its versions share
LOGS_INSIDE = "/run/rtcbench"  # where a container finds the files of rtcbench.h


class Volume(TypedDict):
    """A path of the target's, as a program is to see it. Under PROGRAMS it is made new, or from `sent`."""

    source: str
    destination: str
    access: str  # ro, rw, or keep
    sent: str | None


class Container(TypedDict, total=False):
    """The experiment's keys of these names, where it gives them."""

    environment: dict[str, str]
    devices: list[str]
    network: str
    ipc: str
    pod: str
    shm_mib: int
    log_driver: str


class Program(Container):
    """A user's program, sent with the job as the file `archive`: an image, or else the bare `executable`."""

    archive: str | None  # None for a unit whose image is on the target
    name: str
    architecture: str
    command: list[str]
    executable: NotRequired[str]
    volumes: NotRequired[list[Volume]]
    units: NotRequired[dict[str, str]]  # Quadlet's files by name, the container's first
    container: NotRequired[str]  # what they call it
    handover: NotRequired[bool]  # it uses rt-handover.h
    turn: NotRequired[bool]  # it starts through `rt-admit --turn`, so that its successor can wait there
    health: NotRequired[list[str]]


class Watch(TypedDict):
    """How one thread of the program `instance` is to be measured, and what its task says that it does."""

    instance: str
    method: str  # kernel, header or both; survey, to find its threads; or none
    thread: int | str | None
    period_ns: int
    deadline_ns: int
    offset_ns: int
    duration_ns: int
    budget_ns: int | None


class Chain(TypedDict):
    name: str
    through: list[str]
    deadline_ns: int


class Event(TypedDict):
    """One occurrence. `at_ns` counts from the opening of the window."""

    name: str
    at_ns: int
    do: str
    instance: str | None
    program: Program | None
    command: list[str]
    probation_ns: int
    expect: str | None


class Lives(TypedDict):
    """Of a program that events start or stop. `kept_ppm` of its CPU stay its tenant's between its lives."""

    most: int
    dormant: bool  # until an event starts it
    kept_ppm: int


class Vm(TypedDict):
    """A scenario's `vm`. `priority` and `weight` are for the guests that are measured."""

    memory_mib: int
    backing: str
    priority: int | None
    weight: int | None
    scheduler: str | None
    ratelimit_ns: int | None
    append: list[str]
    boot_limit_s: float


class Sharing(TypedDict):
    """`files` is the experiment's key, and `folder` is "own" or "common" if the workload keeps a file."""

    files: str | None
    folder: str | None


class Descriptors(TypedDict):
    """What the agent opens for a monitor: perf's events, and a GPIO chip."""

    events: list[str]
    gpio_chip: str | None


class Instance(TypedDict):
    """One monitor. `arguments` describe its task; the other keys are what it needs to be allowed."""

    name: str
    mode: str
    arguments: list[str]
    backend: str
    policy: str
    priority: int
    cpu: int | None
    memlock_bytes: int
    reservation: NotRequired[list[str]]  # rt-admit's options
    program: NotRequired[Program]  # a user's, in the monitor's place
    watch: NotRequired[Watch]
    lives: NotRequired[Lives]
    descriptors: Descriptors | None
    sharing: Sharing | None
    # The agent adds these two.
    mounts: NotRequired[list[dict[str, Any]]]
    executable: NotRequired[str]


class Load(TypedDict):
    """One that is `held` is stopped until just before the start. `reservation` is rt-admit's options."""

    name: str
    mode: str
    command: list[str]
    stressor: str | None
    program: Program | None
    cpu: int | None
    policy: str
    priority: int
    held: bool
    reservation: list[str] | None
    expect: str | None


class GroupBudgets(TypedDict):
    """The monitors that are not `measured` are in the neighbours' group, with the loads."""

    period_us: int
    runtimes_us: dict[str, int]
    measured: list[str]


class Tuning(TypedDict):
    """`cpus` are the real-time ones. `added` is what the boot has for the sake of `settings` alone."""

    settings: list[str]
    cpus: list[int]
    added: list[str]


class Trace(TypedDict):
    metric: str
    keep: int
    instances: list[str]
    threshold_ns: NotRequired[int]  # for programs, since a monitor has it among its arguments


class Scenario(TypedDict):
    """Its results go to out/<folder>. `lead_ns` is the room that warm-up needs before the start."""

    folder: str
    title: str
    instances: list[Instance]
    loads: list[Load]
    head_start_s: float
    tenants: dict[str, list[str]]  # each one's options for `rt-tenant add`
    reserved_cpus: list[int]
    group_budgets: GroupBudgets | None
    tuning: Tuning | None
    lead_ns: int
    nominal_s: float
    limit_s: float
    host_limit_s: float
    trace: NotRequired[Trace]
    chains: NotRequired[list[Chain]]
    events: NotRequired[list[Event]]
    window_ns: NotRequired[int]
    spool_bytes: NotRequired[int]  # the most disk that a trace of its programs may take
    quota_period_ns: int | None


class Job(TypedDict):
    scenarios: list[Scenario]
    kernel: str | None
    append: list[str]
    hold_cpu_latency: bool
    vm: Vm | None
    one_core: bool
    disposable: bool
    runtime: NotRequired[str]  # the agent adds it for a mode that names one


class Inside(TypedDict, total=False):
    """What a monitor sees of where it runs."""

    pid: int
    uid: int
    memory_kib: int
    kernel: str
    boot_id: str
    machine: str
    hypervisor: str
    container: str


class GuestResult(TypedDict, total=False):
    hypervisor: str
    memory_mib: int
    backing: str
    cpus: list[int]
    cmdline: str
    boot_s: float
    footprint_bytes: int
    priority: int
    scheduler: str
    weight: int
    ratelimit_ns: int
    outside_host_kib: int
    clock_offset_ns: int
    load_average: float
    exits: dict[str, int]
    warnings: list[str]


class Granted(TypedDict, total=False):
    """What an instance or a load really got, by its own word and by the kernel's."""

    backend: str
    policy: str
    priority: int
    budget_ns: int | None
    deadline_ns: int
    period_ns: int
    frame_lag_ns: int
    cpus: list[int]
    memory_locked: bool
    timer_slack_ns: int | None
    rtprio_limit: int | None
    memlock_limit_bytes: int | None
    thread: str
    changes: list[str]
    runtime: str
    host_uid: int
    owner_uid: int
    user_namespace: bool
    network_namespace: bool
    read_only_root: bool
    seccomp: bool
    capabilities: list[str]
    page_faults: int | None
    inband_switches: int | None
    counters: dict[str, dict[str, int] | None]
    footprint: dict[str, int | None]
    inside: Inside
    guest: GuestResult


class LoadResult(TypedDict, total=False):
    granted: Granted
    guest: GuestResult
    cpu_time_s: float
    cpu_share: float
    bogo_ops: int
    bogo_ops_per_s: float
    looks: int
    admission: str
    limit_hits: dict[str, int]


class EventResult(TypedDict):
    began_ns: int
    ended_ns: int
    status: int
    output: str


class StageResult(TypedDict):
    name: str
    mean_ns: int
    max_ns: int
    lost: int
    stale: int


class SettingResult(TypedDict, total=False):
    name: str
    value: str | None
    state: str
    detail: str
    changes: dict[str, tuple[str, str]]
    immovable: list[str]


class Findings(TypedDict, total=False):
    """The part of a run's environment that only the target knows."""

    board: str
    kernel: str
    kernel_config: str | None
    cmdline: str | None
    podman: str | None
    crun: str | None
    tuning: dict[str, str | None]


class Account(TypedDict):
    sha256: str
    rows: int


class Evidence(TypedDict, total=False):
    """What the host judges a scenario by. Each mapping is by the name of an instance, load or file."""

    reason: str | None
    warnings: list[str]
    environment: Findings
    granted: dict[str, Granted]
    samples: dict[str, int]
    stages: dict[str, list[StageResult]]
    loads: dict[str, LoadResult]
    events: dict[str, EventResult]
    files: dict[str, Account]
    attachments: dict[str, str]  # each one's SHA-256


class Result(Evidence, total=False):
    """A scenario's result.json. It fills as the scenario goes, so an invalid one keeps what is known of it.

    The host records each of these keys as it is, in the field of that name in runfolder/outcome.py.
    """

    boot_id: str | None
    tuning: list[SettingResult]
    opened_ns: int
    startup_s: float
    memory_per_instance_kib: float
    memory_used_kib: int
    footprint_bytes: int | None
    agent_peak_kib: int
    load_average: float
    temperatures_c: dict[str, list[float]]


class ScenarioError(Exception):
    """Why a scenario is invalid."""


def config_name(packed: bytes) -> str:
    """What a run calls a kernel's configuration."""
    return f"{zlib.crc32(packed):08x}-{len(packed)}"


def stage(name: str, limit_s: float, **details: object) -> None:
    """Begin a stage. The host takes the target for hung if the next one does not begin within `limit_s`.

    Nothing is said during a measurement.
    """
    print("@rtcbench", json.dumps({"stage": name, "limit_s": round(limit_s), **details}), flush=True)
