"""What happened. docs/run-folder.md describes each field.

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
    cmdline: str
    boot_s: float
    footprint_bytes: int
    priority: int | None = None
    scheduler: str | None = None
    weight: int | None = None
    ratelimit_ns: int | None = None
    outside_host_kib: int = 0
    clock_offset_ns: int | None = None
    load_average: float = 0
    exits: dict[str, int] = {}
    warnings: list[str] = []


class _Particulars(Outcome):
    """What only some kinds of instance report. Each is stored only if it was."""

    backend: str | None = None
    budget_ns: int | None = None
    deadline_ns: int | None = None
    period_ns: int | None = None
    frame_lag_ns: int | None = None
    timer_slack_ns: int | None = None
    rtprio_limit: int | None = None
    memlock_limit_bytes: int | None = None
    thread: str | None = None
    changes: list[str] | None = None
    runtime: str | None = None
    owner_uid: int | None = None
    footprint: dict[str, int | None] | None = None

    @model_serializer(mode="wrap")
    def _as_reported(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unreported = _Particulars.model_fields.keys() - self.model_fields_set
        return {key: value for key, value in dump(self).items() if key not in unreported}


class Granted(_Particulars):
    """What an instance really got. The monitor reads back most of it; the host's kernel says who it was."""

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
    inband_switches: int | None = None
    counters: dict[str, CounterRecord | None] = {}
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
    missed: list[int] = []
    migrations: list[int] = []


class LoadOutcome(Outcome):
    """What a load got, and what it got done."""

    granted: Granted | None = None
    cpu_time_s: float | None = None
    guest: GuestRecord | None = None
    cpu_share: float | None = None
    bogo_ops: int | None = None
    bogo_ops_per_s: float | None = None
    looks: int | None = None
    admission: str | None = None
    limit_hits: dict[str, int] = {}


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
    around: dict[str, Around] = {}


class SettingRecord(Outcome):
    """What became of one setting. `state` is applied, already or unavailable."""

    name: str
    value: str | None = None
    state: str
    detail: str = ""
    changes: dict[str, tuple[str, str]] = {}
    immovable: list[str] = []

    @property
    def in_force(self) -> bool:
        return self.state in ("applied", "already")

    def __str__(self) -> str:
        return f"{self.name}={self.value}" if self.value else self.name


class ScenarioOutcome(Outcome):
    """One that has not run is invalid, for the reason NOT_RUN."""

    verdict: Literal["valid", "invalid"]
    reason: str | None = None
    earlier_attempts: list[str] = []
    warnings: list[str] = []
    boot_id: str | None = None
    system: dict[str, str] = {}
    tuning: list[SettingRecord] = []
    attachments: list[InsidePath] = []
    opened_ns: int | None = None
    startup_s: float | None = None
    startup_host_s: float | None = None
    memory_per_instance_kib: float | None = None
    memory_used_kib: int | None = None
    agent_peak_kib: int | None = None
    load_average: float | None = None
    footprint_bytes: int | None = None
    temperatures_c: dict[str, list[float]] = {}

    @property
    def valid(self) -> bool:
        return self.verdict == "valid"
