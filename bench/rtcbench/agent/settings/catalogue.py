"""Every named setting. docs/catalogue.md is written from this table."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from rtcbench.agent.settings import knobs
from rtcbench.agent.settings.knobs import DEBUGFS, Change, Knob
from rtcbench.agent.settings.machine import CPU, Machine, UnavailableError, format_cpus, parse_cpus

Changes = Callable[[Machine, str], Iterable[Change]]
"""What to change on this machine, given the setting's value. Raises UnavailableError."""

PREEMPT_RT = "preempt-rt"
NOISY_SERVICES = "irqbalance,thermald,wpa_supplicant"
GRAVITY = "sys/devices/virtual/clock/monotonic/gravity"
_WORKQUEUES = "sys/devices/virtual/workqueue"
_UNIT = r"[A-Za-z0-9][A-Za-z0-9_.@-]*"


class Value(NamedTuple):
    """What may follow `name=`."""

    pattern: str
    example: str
    default: str = ""


class Setting(NamedTuple):
    """It has `changes` to make while the system runs, or `arguments` for the kernel's command line.

    `isolates` marks one that needs a CPU besides the real-time ones. `calibration` is a command that turns
    the knobs itself, when no value is given. `vm` is a key of a KVM guest and its value, which the guest's
    own start sets and checks.
    """

    about: str
    changes: Changes | None = None
    arguments: tuple[str, ...] = ()
    value: Value | None = None
    calibration: tuple[str, ...] = ()
    vm: tuple[str, str | int] | None = None
    isolates: bool = False
    debugfs: bool = False
    x86: bool = False


def _files(pattern: str, wanted: str = "", kind: type[Knob] = Knob) -> Changes:
    def changes(machine: Machine, value: str) -> list[Change]:
        if not (paths := machine.find(pattern)):
            raise UnavailableError(f"the target has no /{pattern.format(cpu='N')}")
        return [Change(kind(machine.root, path), wanted or value.replace(",", " ")) for path in paths]

    return changes


def _features(*wanted: str) -> Changes:
    def changes(machine: Machine, _: str) -> Iterator[Change]:
        for word in wanted:
            knob = knobs.Feature(machine.root, word.removeprefix("NO_"))
            if not (machine.find(knobs.FEATURES) and knob.read()):
                raise UnavailableError(f"this kernel has no {knob}")
            yield Change(knob, word)

    return changes


def _off_realtime_cpus(machine: Machine, knob: Knob, may_stay: bool = False) -> Change:
    allowed = parse_cpus(knob.read()) - machine.cpus
    others = machine.housekeeping()
    return Change(knob, format_cpus(allowed if allowed & others else others), may_stay)


def _interrupts(machine: Machine, _: str) -> Iterator[Change]:
    for path in machine.find("proc/irq/default_smp_affinity"):
        yield _off_realtime_cpus(machine, knobs.CpuMask(machine.root, path))
    for path in machine.find("proc/irq/*/smp_affinity_list"):
        yield _off_realtime_cpus(machine, knobs.CpuList(machine.root, path), may_stay=True)


def _workqueues(machine: Machine, _: str) -> Iterator[Change]:
    for path in machine.find(f"{_WORKQUEUES}/cpumask") + machine.find(f"{_WORKQUEUES}/writeback/cpumask"):
        yield _off_realtime_cpus(machine, knobs.CpuMask(machine.root, path))


def _threads(machine: Machine, _: str, kernel: bool) -> Iterator[Change]:
    return knobs.moved(machine, kernel)


def _services(machine: Machine, names: str) -> list[Change]:
    if not machine.find("run/systemd/system"):
        raise UnavailableError("the target does not run systemd")
    services = [knobs.Service(machine.root, name) for name in names.split(",")]
    if not (present := [service for service in services if service.read() != "absent"]):
        raise UnavailableError(f"the target has no service {' or '.join(names.split(','))}")
    return [Change(service, "stopped") for service in present]


def _hugepages(machine: Machine, count: str) -> Iterator[Change]:
    for change in _files("proc/sys/vm/nr_hugepages")(machine, count):
        yield Change(change.knob, str(max(int(count), int(change.knob.read()))))


SETTINGS = {
    PREEMPT_RT: Setting("The PREEMPT_RT kernel, in a scenario that has `kernel: stock`."),
    "isolcpus": Setting(
        "No load balancing onto the real-time CPUs.", arguments=("isolcpus={cpus}",), isolates=True
    ),
    "nohz-full": Setting(
        "No tick there for a task that runs alone.", arguments=("nohz_full={cpus}",), isolates=True
    ),
    "rcu-nocbs": Setting("No RCU callbacks there.", arguments=("rcu_nocbs={cpus}",)),
    "rcu-nocb-poll": Setting("Those CPUs do not wake the callbacks' threads.", arguments=("rcu_nocb_poll",)),
    "boot-irqaffinity": Setting(
        "Interrupts go to the first other CPU.", arguments=("irqaffinity={other}",), isolates=True
    ),
    "skew-tick": Setting("Each CPU ticks at a phase of its own.", arguments=("skew_tick=1",)),
    "no-audit": Setting("No auditing of system calls.", arguments=("audit=0",)),
    "no-mitigations": Setting("It weakens the isolation between containers.", arguments=("mitigations=off",)),
    "no-stack-offset": Setting(
        "The kernel's stack begins at a fixed place.", arguments=("randomize_kstack_offset=off",)
    ),
    "no-cpuidle": Setting("No idle states.", arguments=("cpuidle.off=1",)),
    "threaded-irqs": Setting("Handlers run in threads, which PREEMPT_RT implies.", arguments=("threadirqs",)),
    "irq-affinity": Setting("Interrupts keep off the real-time CPUs.", _interrupts, isolates=True),
    "workqueue-affinity": Setting("Unbound and writeback work keep off them.", _workqueues, isolates=True),
    "thread-affinity": Setting(
        "The kernel's threads keep off them, unless pinned there.",
        partial(_threads, kernel=True),
        isolates=True,
    ),
    "service-affinity": Setting(
        "All programs' threads keep off them, unless pinned there.",
        partial(_threads, kernel=False),
        isolates=True,
    ),
    "stop-services": Setting(
        "Stop these systemd units.",
        _services,
        value=Value(f"{_UNIT}(,{_UNIT})*", "cron,rsyslog", NOISY_SERVICES),
    ),
    "no-throttling": Setting(
        "`sched_rt_runtime_us=-1`. It ends SCHED_DEADLINE's admission test, and leaves the fair server on.",
        _files("proc/sys/kernel/sched_rt_runtime_us", "-1"),
    ),
    "no-fair-server": Setting(
        "No time is kept for ordinary tasks on the real-time CPUs, so a runaway task starves them.",
        _files(DEBUGFS + "/sched/fair_server/cpu{cpu}/runtime", "0"),
        debugfs=True,
    ),
    "hrtick": Setting(
        "Enforce slices and SCHED_DEADLINE's budgets by a timer, not at the next tick.",
        _features("HRTICK", "HRTICK_DL"),
        debugfs=True,
    ),
    "no-rt-push": Setting(
        "No interrupts to other CPUs to push real-time tasks.", _features("NO_RT_PUSH_IPI"), debugfs=True
    ),
    "full-preemption": Setting(
        "`preempt=full`, on a kernel with `PREEMPT_DYNAMIC`.",
        _files(f"{DEBUGFS}/sched/preempt", "full", knobs.Choice),
        debugfs=True,
    ),
    "no-schedstats": Setting("`sched_schedstats=0`.", _files("proc/sys/kernel/sched_schedstats", "0")),
    "no-timer-migration": Setting("`timer_migration=0`.", _files("proc/sys/kernel/timer_migration", "0")),
    "no-watchdog": Setting("No lockup detectors.", _files("proc/sys/kernel/watchdog", "off", knobs.Watchdog)),
    "no-rcu-stall": Setting(
        "No warnings of RCU stalls.", _files("sys/module/rcupdate/parameters/rcu_cpu_stall_suppress", "1")
    ),
    "slow-vmstat": Setting(
        "Fold memory statistics every 120 s, not every second.", _files("proc/sys/vm/stat_interval", "120")
    ),
    "no-thp": Setting(
        "No transparent huge pages.",
        _files("sys/kernel/mm/transparent_hugepage/enabled", "never", knobs.Choice),
    ),
    "hugepages": Setting(
        "Reserve at least so many huge pages.", _hugepages, value=Value(r"[1-9][0-9]{0,5}", "256", "128")
    ),
    "governor": Setting(
        "The `performance` governor.", _files(f"{CPU}/cpufreq/policy*/scaling_governor", "performance")
    ),
    "idle-states": Setting(
        "Only the shallowest idle state on the real-time CPUs.",
        _files(CPU + "/cpu{cpu}/cpuidle/state[1-9]*/disable", "1"),
    ),
    "evl-gravity": Setting(
        "How many ns early EVL sets its timer for an interrupt, a kernel thread and a user thread. With no "
        "value, `latmus -t` finds them.",
        _files(GRAVITY),
        value=Value(",".join(f"(0|[1-9][0-9]{{0,8}}){context}" for context in "iku"), "100i,2000k,3000u"),
        calibration=("latmus", "-t", "-c", "{cpu}"),
    ),
    "vcpu-fifo": Setting("In the mode kvm, the vCPU at FIFO 80. It is not exported.", vm=("priority", 80)),
    "vm-hugepages": Setting(
        "In the mode kvm, a guest in huge pages. It is not exported.", vm=("backing", "hugepages")
    ),
    "no-smt": Setting("One thread to a core.", _files(f"{CPU}/smt/control", "off"), x86=True),
    "no-mce-poll": Setting(
        "No polling for machine checks.",
        _files("sys/devices/system/machinecheck/*/check_interval", "0"),
        x86=True,
    ),
    "lapic-timer-advance": Setting(
        "KVM fires a guest's timer early.",
        _files("sys/module/kvm/parameters/lapic_timer_advance_ns", "7500"),
        x86=True,
    ),
    "x86-idle-poll": Setting("An idle CPU spins.", arguments=("idle=poll",), x86=True),
    "x86-tsc": Setting(
        "The TSC is trusted as the clock.", arguments=("clocksource=tsc", "tsc=reliable"), x86=True
    ),
    "x86-no-pstate": Setting(
        "No frequency scaling by intel_pstate.", arguments=("intel_pstate=disable",), x86=True
    ),
    "x86-no-cstates": Setting(
        "No idle states by intel_idle.", arguments=("intel_idle.max_cstate=0",), x86=True
    ),
    "x86-no-ple": Setting("A spinning guest does not exit.", arguments=("kvm_intel.ple_gap=0",), x86=True),
    "x86-iommu": Setting("The IOMMU is on.", arguments=("intel_iommu=on",), x86=True),
}
