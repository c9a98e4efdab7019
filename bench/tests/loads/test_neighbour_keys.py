"""Loads, tenants and group budgets in an experiment: what they become, and what is refused before a boot."""

import re

import pytest

from rtcbench.errors import InputError
from rtcbench.experiment.expand import expand
from rtcbench.experiment.job import make_job
from rtcbench.experiment.load import load_experiment
from rtcbench.targets.base import Facts
from rtcbench.targets.choose import choose_target

BOARD = Facts("ssh://board")
SPINNER, VICTIM = "scenarios.protected.loads.0", "scenarios.protected.instances.0"
BUDGETS = "scenarios.bare.group_budgets={period: 10ms, instances: 1ms, neighbours: 8500us}"


def job(preset, scenario, *overrides, facts=BOARD):
    records = expand(load_experiment(preset, list(overrides)), facts).scenarios
    return make_job({each.name: each for each in records if each.name == scenario}, facts, False)[
        "scenarios"
    ][0]


def test_each_entry_of_cpus_is_a_copy_with_a_name_of_its_own():
    loads = job("containers", "bare", "scenarios.bare.loads=[{stressor: vm, cpus: [2, null, 2, null]}]")[
        "loads"
    ]
    assert [(load["name"], load["cpu"]) for load in loads] == [
        ("load1-vm-cpu2", 2),
        ("load1-vm-unpinned", None),
        ("load1-vm-cpu2-2", 2),
        ("load1-vm-unpinned-2", None),
    ]


def test_only_those_who_ask_for_time_have_a_core_reserved():
    unprotected, protected = (job("isolation", name) for name in ("unprotected", "protected"))
    assert (unprotected["reserved_cpus"], protected["reserved_cpus"]) == ([], [1])
    assert "reservation" not in unprotected["instances"][0]
    assert protected["instances"][0]["mode"] == "tenant:owner"
    assert "--budget=300000ns" in protected["instances"][0]["reservation"]
    assert protected["tenants"]["stranger"] == ["--allowance=90%", "--memory=256M", "--processes=256"]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("profile=fast", "give the experiment `profile: full`"),
        ("tenants.owner.name=Owner", "cannot name a user"),
        ("tenants.owner.name=stranger", "the name stranger is used twice"),
        ("tenants.owner.allowance=0.3", "is not a whole percentage"),
        (f"{VICTIM}.tenant=nobody", "has none named nobody"),
        (f"{VICTIM}.mode=rootful", "a tenant's mode is rootless, not rootful"),
        (f"{VICTIM}.task.policy=fifo", "a tenant has no real-time priority"),
        (f"{VICTIM}.task.cpu=null", "cannot be unpinned"),
        ("scenarios.protected.instances=[{mode: bare}]", "bare-1: tenants have reservations on CPU 1"),
        (f"{SPINNER}.reservation.budget=2ms", "not 2ms every 1ms"),
        (f"{SPINNER}.reservation.budget=10us", "a budget of 50us"),
        (f"{SPINNER}.tenant=null", "reservation needs a tenant"),
        (f"{SPINNER}.policy=fifo", "need a priority"),
        (f"{SPINNER}.stressor=cpu", "give either stressor or command"),
        ("scenarios.unprotected.loads.0.expect=refusal", "needs a reservation"),
        ("scenarios.unprotected.loads=[{program: {image: no.tar}, cpus: [1]}]", "no.tar: No such file"),
        ("scenarios.unprotected.loads=[{program: {image: a}, mode: bare, cpus: [1]}]", "cannot be bare"),
        ("scenarios.unprotected.loads.0.cpus=[null]", "can run on a second core"),
    ],
)
def test_each_fault_is_named(override, message):
    with pytest.raises(InputError, match=re.escape(message)):
        job("isolation", "protected", override, facts=choose_target("qemu").facts)


def test_group_budgets_reach_the_agent_in_microseconds():
    assert job("containers", "bare", BUDGETS)["group_budgets"] == {
        "period_us": 10_000,
        "runtimes_us": {"instances": 1000, "neighbours": 8500},
        "measured": ["bare-1"],
    }


def test_the_quick_image_refuses_group_budgets_and_names_the_fragment():
    with pytest.raises(InputError, match=r"CONFIG_RT_GROUP_SCHED and cgroup v1.*kas/group-budgets\.yml"):
        job("containers", "bare", BUDGETS, facts=choose_target("qemu").facts)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("scenarios.bare.group_budgets.instances=2ms", "95% of the period together"),
        ("scenarios.bare.group_budgets.instances=1500ns", "whole microseconds"),
        ("scenarios.bare.instances.0.mode=kvm", "group_budgets"),
        ("scenarios.bare.task.policy=other", "only Linux's policies fifo and rr"),
    ],
)
def test_group_budgets_that_could_not_hold_are_refused(override, message):
    with pytest.raises(InputError, match=message):
        job("containers", "bare", BUDGETS, override)
