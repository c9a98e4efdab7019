"""Settings applied to a folder that stands for /. Nothing here can reach this machine's own."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rtcbench.agent import settings
from rtcbench.agent.job import ScenarioError
from rtcbench.agent.settings import at_boot, knobs, tuner
from rtcbench.agent.settings.catalogue import GRAVITY, SETTINGS
from support.cli import CHECKOUT

CPU = "sys/devices/system/cpu"
RUNTIME, MIGRATION = "proc/sys/kernel/sched_rt_runtime_us", "proc/sys/kernel/timer_migration"
FILES = {
    "proc/sys/kernel/arch": "aarch64",
    "proc/sys/kernel/version": "#1 SMP PREEMPT",
    "proc/cmdline": "rcu_nocbs=1-3 irqaffinity=0-1 skew_tick=1 nohz_full=1 audit=0 audit=1 rcu_nocb_poll",
    "proc/1/cmdline": "/sbin/init\0rcu_nocb_poll\0",
    "proc/uptime": "0.00 0.00",
    f"{CPU}/online": "0-3",
    f"{CPU}/nohz_full": "(null)",
    f"{CPU}/smt/control": "notimplemented",
    f"{CPU}/cpufreq/policy0/scaling_governor": "ondemand",
    **{f"{CPU}/cpu{cpu}/cpuidle/state{state}/disable": "0" for cpu in (0, 1) for state in (0, 1)},
    "proc/irq/default_smp_affinity": "0000000f",
    "proc/irq/14/smp_affinity_list": "1",
    "proc/irq/15/smp_affinity_list": "1,2",
    "proc/irq/16/smp_affinity_list": "3",
    "sys/devices/virtual/workqueue/cpumask": "00000001,0000000f",
    "proc/sys/vm/nr_hugepages": "200",
    RUNTIME: "950000",
    MIGRATION: "1",
    GRAVITY: "0i 0k 3000u",
    "run/systemd/system/irqbalance": "active",
}
# Test doubles of two programs, which act on the folder that they are in.
SYSTEMCTL_DOUBLE = """for unit; do :; done; file=${0%/usr/bin/*}/run/systemd/system/$unit
case $1 in
show) [ -e "$file" ] || exec echo LoadState=not-found
    printf 'LoadState=loaded\\nJob=\\nActiveState=%s\\n' "$(cat "$file")" ;;
stop) printf inactive >"$file" ;;
start) printf active >"$file" ;;
esac"""
LATMUS_DOUBLE = f'[ "$*" = "-t -c 1" ] && printf "90i 1800k 2500u" >"${{0%/usr/bin/*}}/{GRAVITY}"'


@pytest.fixture
def root(tmp_path):
    programs = {"usr/bin/systemctl": SYSTEMCTL_DOUBLE, "usr/bin/latmus": LATMUS_DOUBLE}
    for name, text in (FILES | {name: f"#!/bin/sh\n{text}\n" for name, text in programs.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    return tmp_path


def changed(root):
    return {name: now for name, text in FILES.items() if (now := (root / name).read_text()) != text}


@contextlib.contextmanager
def held(root, *names, cpus=(1,), added=()):
    outcomes = []
    with tuner.held({"settings": names, "cpus": cpus, "added": added}, outcomes, root):
        yield {each["name"]: each for each in outcomes}


def test_every_setting_is_applied_or_reported_and_all_is_put_back(root):
    with held(root, *SETTINGS) as outcomes:
        assert changed(root) == {
            f"{CPU}/cpufreq/policy0/scaling_governor": "performance",
            f"{CPU}/cpu1/cpuidle/state1/disable": "1",
            "proc/irq/default_smp_affinity": "0000000d",
            "proc/irq/14/smp_affinity_list": "0,2,3",
            "proc/irq/15/smp_affinity_list": "2",
            "sys/devices/virtual/workqueue/cpumask": "00000001,0000000d",
            RUNTIME: "-1",
            MIGRATION: "0",
            GRAVITY: "90i 1800k 2500u",
            "run/systemd/system/irqbalance": "inactive",
        }
    assert changed(root) == {}
    assert not (root / settings.JOURNAL).exists()
    in_force = {name: each["state"] for name, each in outcomes.items() if each["state"] != "unavailable"}
    applied = "irq-affinity workqueue-affinity stop-services no-throttling no-timer-migration governor"
    assert in_force == dict.fromkeys(["rcu-nocbs", "skew-tick", "hugepages"], "already") | dict.fromkeys(
        [*applied.split(), "idle-states", "evl-gravity"], "applied"
    )
    assert outcomes["evl-gravity"]["value"] == "90i,1800k,2500u"
    assert outcomes["no-throttling"]["changes"] == {f"/{RUNTIME}": ("950000", "-1")}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no-smt", "it is for x86, and this is aarch64"),
        ("isolcpus", "command line lacks isolcpus=1"),
        ("boot-irqaffinity", "lacks irqaffinity=0"),
        ("no-audit", "lacks audit=0"),
        ("nohz-full", "ignores nohz_full=1"),
        ("rcu-nocb-poll", "ignores rcu_nocb_poll"),
        ("preempt-rt", "not PREEMPT_RT"),
        ("hrtick", "no debugfs"),
        ("vcpu-fifo", "no KVM guest"),
        ("no-watchdog", "has no /proc/sys/kernel/watchdog"),
        ("stop-services=cron", "has no service cron"),
    ],
)
def test_what_the_target_lacks_is_named(root, name, cause):
    with held(root, name) as outcomes:
        ((state, detail),) = [(each["state"], each["detail"]) for each in outcomes.values()]
    assert state == "unavailable"
    assert cause in detail


@pytest.mark.parametrize(("cpus", "cause"), [((), "no task is pinned"), (range(4), "nowhere to go")])
def test_isolation_needs_a_pinned_task_and_a_spare_cpu(root, cpus, cause):
    with held(root, "irq-affinity", cpus=cpus) as outcomes:
        assert cause in outcomes["irq-affinity"]["detail"]
        assert changed(root) == {}


@pytest.mark.parametrize(("cmdline", "state"), [("skew_tick=1", "applied"), ("skew_tick=1 " * 2, "already")])
def test_an_added_argument_gets_no_credit_if_the_image_has_it_too(root, cmdline, state):
    (root / "proc/cmdline").write_text(cmdline)
    with held(root, "skew-tick", added=["skew_tick=1"]) as outcomes:
        assert outcomes["skew-tick"]["state"] == state


def deafen(monkeypatch, address):
    """The file takes a write and keeps its value."""
    write = knobs.Knob.write
    monkeypatch.setattr(
        knobs.Knob, "write", lambda knob, value: knob.address == address or write(knob, value)
    )


def test_a_write_that_does_not_read_back_fails_and_undoes_the_others(root, monkeypatch):
    deafen(monkeypatch, MIGRATION)
    with pytest.raises(ScenarioError, match=r"no-timer-migration could not .* set to 0, but reads 1"):
        held(root, "no-throttling", "no-timer-migration").__enter__()
    assert changed(root) == {}


def test_an_interrupt_that_cannot_move_is_listed(root, monkeypatch):
    deafen(monkeypatch, "proc/irq/14/smp_affinity_list")
    with held(root, "irq-affinity") as outcomes:
        assert outcomes["irq-affinity"]["immovable"] == ["/proc/irq/14/smp_affinity_list"]


def test_a_setting_that_something_undid_meanwhile_invalidates(root):
    with pytest.raises(ScenarioError, match="irq-affinity did not last"), held(root, "irq-affinity"):
        (root / "proc/irq/16/smp_affinity_list").write_text("1")


KILLED = """
import os, pathlib, sys
from rtcbench.agent.settings import knobs, tuner
left, write = int(sys.argv[2]), knobs.Knob.write
def write_then_die(knob, value):
    global left
    write(knob, value)
    if not (left := left - 1):
        os.kill(os.getpid(), 9)
knobs.Knob.write = write_then_die
request = {"settings": ["no-throttling", "irq-affinity"], "cpus": [1], "added": []}
with tuner.held(request, [], pathlib.Path(sys.argv[1])):
    pass
"""


def kill_after(root, writes):
    done = subprocess.run([sys.executable, "-Sc", KILLED, root, str(writes)], cwd=CHECKOUT / "bench")
    assert done.returncode == -signal.SIGKILL


@pytest.mark.parametrize("writes", range(1, 8))  # four apply, and the rest revert
def test_a_kill_after_any_write_is_recovered_from(root, writes):
    kill_after(root, writes)
    assert changed(root)
    with (root / settings.JOURNAL).open("a") as journal:
        journal.write('["governor", "Kn')
    (warning,) = settings.recover(root)
    assert "now put back: no-throttling" in warning
    assert changed(root) == {}
    assert settings.recover(root) == []


def test_a_failed_recovery_does_what_it_can_and_keeps_the_journal(root, monkeypatch):
    kill_after(root, 4)
    deafen(monkeypatch, "proc/irq/14/smp_affinity_list")
    with pytest.raises(ScenarioError, match="14/smp_affinity_list should be 1, but reads 0,2,3"):
        settings.recover(root)
    assert list(changed(root)) == ["proc/irq/14/smp_affinity_list"]
    monkeypatch.undo()
    assert settings.recover(root)
    assert changed(root) == {}


def test_an_interrupted_job_ends_even_if_it_cannot_revert(root, monkeypatch):
    def interrupt():
        with held(root, "no-throttling"):
            deafen(monkeypatch, RUNTIME)
            sys.exit(130)

    with pytest.raises(SystemExit, match="could not be put back"):
        interrupt()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_process_born_meanwhile_gets_its_parents_cpus_back(root):
    """The folder's /proc holds only this test's own children."""
    allowed = os.sched_getaffinity(0)
    (root / f"{CPU}/online").write_text(",".join(map(str, allowed)))
    script = "exec 3<&0; read go; cat <&3 & echo $!; wait"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        (root / f"proc/{parent.pid}").symlink_to(f"/proc/{parent.pid}")
        (root / "proc/uptime").write_text(Path("/proc/uptime").read_text())
        with held(root, "service-affinity", cpus=[max(allowed)]):
            os.write(parent.stdin.fileno(), b"\n")
            child = int(parent.stdout.readline())
            (root / f"proc/{child}").symlink_to(f"/proc/{child}")
            assert os.sched_getaffinity(parent.pid) == os.sched_getaffinity(child) == allowed - {max(allowed)}
        assert os.sched_getaffinity(parent.pid) == os.sched_getaffinity(child) == allowed


def test_at_boot_the_settings_stay_and_a_missing_one_fails_the_service(root, capsys):
    assert at_boot.main("1", "isolcpus", "evl-gravity=1i,2k,3u", root=root) == 1
    assert "isolcpus: unavailable" in capsys.readouterr().out
    assert settings.recover(root) == []
    assert changed(root) == {GRAVITY: "1i 2k 3u"}
    assert at_boot.main("1", "skew-tick", "no-throttling", root=root) == 0


def test_the_manual_lists_every_setting():
    manual = (CHECKOUT / "docs/catalogue.md").read_text()
    assert [name for name in SETTINGS if f"`{name}" not in manual] == []
