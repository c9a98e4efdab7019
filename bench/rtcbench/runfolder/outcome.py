"""What happened. docs/records.md is written from these classes.

The agent's result (agent/job.py) has the same names, so a new figure needs only its field here.
"""
# ruff: noqa: RUF012 - pydantic gives each record its own copy of a default

from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from rtcbench.runfolder.record import InsidePath, Outcome

NOT_RUN = "not run"


class CounterRecord(Outcome):
    """One further column of an instance's CSV: its sum, and its largest value."""

    total: int
    max: int


class Inside(Outcome):
    """What the monitor itself could see of where it ran."""

    pid: int
    uid: int
    memory_kib: int
    kernel: str | None = None
    boot_id: str | None = None
    machine: str | None = None
    hypervisor: str | None = None
    container: str | None = None


class GuestRecord(Outcome):
    """What one guest really got, as read back from the hypervisor, and what it cost."""

    hypervisor: str
    memory_mib: int
    backing: str
    cpus: list[int]
    """Where its vCPU may run."""
    cmdline: str
    boot_s: float
    footprint_bytes: int
    priority: int | None = None
    scheduler: str | None = None
    weight: int | None = None
    ratelimit_ns: int | None = None
    outside_host_kib: int = 0
    """Memory that it has from Xen, and not from the target's Linux."""
    clock_offset_ns: int | None = None
    """The clock of its CSV, less the agent's."""
    load_average: float = 0
    exits: dict[str, int] = {}
    """KVM's own counts by reason, from the last seconds before the start to the last job."""
    warnings: list[str] = []


class _Particulars(Outcome):
    """What only some kinds of instance report. Each is stored only if it was."""

    backend: str | None = None
    budget_ns: int | None = None
    deadline_ns: int | None = None
    period_ns: int | None = None
    frame_lag_ns: int | None = None
    """How late the frame of its time partitions began, at most."""
    timer_slack_ns: int | None = None
    rtprio_limit: int | None = None
    memlock_limit_bytes: int | None = None
    thread: str | None = None
    changes: list[str] | None = None
    """What the agent gave a thread that had not taken it itself."""
    runtime: str | None = None
    """The OCI runtime, by Podman's own word."""
    owner_uid: int | None = None
    footprint: dict[str, int | None] | None = None
    """With the key `files`. `pss_kib` is the proportional set size of the monitor and its helpers, once all
    have started. `program_bytes` is the executable's size, and `program_frame` the page of its first
    instruction. `image_bytes` is the container's archive."""

    @model_serializer(mode="wrap")
    def _as_reported(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unreported = _Particulars.model_fields.keys() - self.model_fields_set
        return {key: value for key, value in dump(self).items() if key not in unreported}


class Granted(_Particulars):
    """What an instance really got. The monitor reads back most of it.

    From outside the container, the target's kernel gives its uid, namespaces, root, seccomp and capabilities.
    """

    policy: str
    priority: int
    cpus: list[int]
    memory_locked: bool
    host_uid: int
    user_namespace: bool
    network_namespace: bool = False
    read_only_root: bool = False
    seccomp: bool = False
    page_faults: int | None = None
    """In the measuring loop."""
    inband_switches: int | None = None
    """Under EVL, how often it left the out-of-band stage."""
    counters: dict[str, CounterRecord | None] = {}
    """Each is null if the target lacks it."""
    capabilities: list[str] = []
    inside: Inside | None = None
    guest: GuestRecord | None = None


class StageRecord(Outcome):
    """A stage's share of a chain's latency, the data that got no further, and its jobs with nothing new."""

    name: str
    mean_ns: int
    max_ns: int
    lost: int
    stale: int


class InstanceOutcome(Outcome):
    """`csv` is relative to the run folder, and None if it left no samples."""

    csv: InsidePath | None = None
    samples: int = 0
    sha256: str | None = None
    granted: Granted | None = None
    stages: list[StageRecord] = []


class AggressorOutcome(Outcome):
    """Each list has one entry for each of the group's monitors."""

    jobs: list[int] = []
    """Up to the last measured release, as are the next two."""
    missed: list[int] = []
    migrations: list[int] = []


class LoadOutcome(Outcome):
    """What a load got, and what it got done."""

    granted: Granted | None = None
    """Of its first process, from the kernel at the end."""
    cpu_time_s: float | None = None
    """Of all its processes, since it started."""
    guest: GuestRecord | None = None
    cpu_share: float | None = None
    """Their part of one core, from the warm-up to the last job."""
    bogo_ops: int | None = None
    """stress-ng's own count."""
    bogo_ops_per_s: float | None = None
    """That count over the time for which its worker was let run, by the agent's clock."""
    looks: int | None = None
    """How often it was checked during the measurement."""
    admission: str | None = None
    """What `rt-admit` answered a tenant."""
    limit_hits: dict[str, int] = {}
    """How many of a tenant's forks were refused, and its processes killed for memory."""


class Around(Outcome):
    """One instance around an event: its row there, and the longest gap between releases and wake-up."""

    job: int
    gap_ns: int
    missed: int
    wakeup_ns: int


class EventOutcome(Outcome):
    """Its times are on the clock of `release_ns`. `around` is by the name of an instance."""

    began_ns: int | None = None
    ended_ns: int | None = None
    status: int | None = None
    output: str = ""
    """The last 4,000 bytes."""
    around: dict[str, Around] = {}


class SettingRecord(Outcome):
    """What became of one setting. `state` is applied, already (in force unasked) or unavailable."""

    name: str
    value: str | None = None
    state: str
    detail: str = ""
    """Such as why the target lacks it."""
    changes: dict[str, tuple[str, str]] = {}
    """Up to 40 values, before and after."""
    immovable: list[str] = []
    """Up to 40 interrupts or threads that could not be moved."""

    @property
    def in_force(self) -> bool:
        return self.state in ("applied", "already")

    def __str__(self) -> str:
        return f"{self.name}={self.value}" if self.value else self.name


class ScenarioOutcome(Outcome):
    """One that has not run is invalid, for the reason `not run`."""

    verdict: Literal["valid", "invalid"]
    reason: str | None = None
    earlier_attempts: list[str] = []
    """The reasons of attempts that `--resume` replaced."""
    warnings: list[str] = []
    """Such as page faults in a monitor's loop, and what the kernel logged as a warning meanwhile."""
    boot_id: str | None = None
    system: dict[str, str] = {}
    """The kernel, command line and image that it got, if its boot is not the usual one."""
    tuning: list[SettingRecord] = []
    attachments: list[InsidePath] = []
    """Further files, such as traces."""
    opened_ns: int | None = None
    """When the window opened, on the clock of `release_ns`."""
    startup_s: float | None = None
    """The time to start all instances, on the target's clock."""
    startup_host_s: float | None = None
    """The same on the host's."""
    memory_per_instance_kib: float | None = None
    """The fall in MemAvailable over that time, divided by the instances. The total is uncertain by a few MiB,
    so with few instances it says little and can be negative."""
    memory_used_kib: int | None = None
    """That fall in all, plus what Xen gave its guests."""
    agent_peak_kib: int | None = None
    """The most memory that the agent had used by the scenario's end."""
    load_average: float | None = None
    """The last minute's as the measurement ends, summed over all kernels."""
    footprint_bytes: int | None = None
    """What one instance needs stored: the program, its container image, or a kernel and initramfs. Podman,
    QEMU and Xen are not counted."""
    temperatures_c: dict[str, list[float]] = {}
    """For each sensor, readings at the start, every minute, and at the end."""

    @property
    def valid(self) -> bool:
        return self.verdict == "valid"
