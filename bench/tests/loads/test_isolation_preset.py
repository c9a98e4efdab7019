"""The preset isolation, for real. `make isolation-check` runs this."""

import pytest

from support.cli import rtcbench
from support.experiments import column, scenarios, write_experiment
from support.programs import compile_subject

pytestmark = [pytest.mark.boot, pytest.mark.long]

PROTECTED = ("protected", "fork-bomb", "memory-hog", "over-asking", "timers", "inheritance", "kernel-locks")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("isolation") / "run"
    print(rtcbench("run", "isolation", "--out", folder).stdout)
    return folder


def loads(run, name):
    return scenarios(run)[name]["loads"]


def test_unprotected_the_victim_misses_deadlines(run):
    assert sum(column(run / "unprotected/victim.csv", "missed")) > 100


@pytest.mark.parametrize("name", PROTECTED)
def test_protected_it_misses_none(run, name):
    assert column(run / name / "victim.csv", "missed") == [0] * 2000


@pytest.mark.parametrize("name", ["protected", "over-asking"])
def test_the_spinner_gets_its_budget_to_within_five_percent(run, name):
    spinner = loads(run, name)[0]
    assert spinner["cpu_share"] == pytest.approx(0.3, rel=0.05)
    assert spinner["limit_hits"] == {"processes": 0, "memory": 0}


@pytest.mark.parametrize("name", PROTECTED)
def test_both_are_unprivileged_users_of_their_own_on_one_core(run, name):
    both = [scenarios(run)[name]["instances"][0]["granted"], loads(run, name)[0]["granted"]]
    assert [(each["policy"], each["cpus"], each["capabilities"]) for each in both] == [
        ("deadline", [1], [])
    ] * 2
    assert len({0, 1000, *(each["host_uid"] for each in both)}) == 4


@pytest.mark.parametrize(("name", "share"), [("inheritance", 0.3), ("kernel-locks", 0.2)])
def test_one_who_tries_to_escape_gets_its_share(run, name, share):
    print(name, loads(run, name)[0]["cpu_share"])
    assert share - 0.05 < loads(run, name)[0]["cpu_share"] <= share + 0.05


def test_without_the_defences_the_same_trials_escape(tmp_path):
    changes = ["tenants.confined.inheritance=true", "tenants.confined.pause=null"]
    changes += ["scenarios.kernel-locks.loads.1.expect=null"]
    options = [*(f"--set={each}" for each in changes), "--only=inheritance", "--only=kernel-locks"]
    print(rtcbench("run", "isolation", *options, "--out", tmp_path).stdout)
    print(share := loads(tmp_path, "inheritance")[0]["cpu_share"])
    assert share > 0.6
    assert max(column(tmp_path / "kernel-locks/victim.csv", "exec_ns")) > 10_000_000


def test_a_program_with_two_rates_has_a_reservation_for_each(tmp_path):
    compile_subject(tmp_path / "rates", source="rates.c")
    threads = {"fast": {"period": "1ms", "budget": "200us"}, "slow": {"period": "10ms", "budget": "2ms"}}
    member = {
        "name": "app",
        "mode": "rootless",
        "tenant": "t",
        "program": {"file": "rates", "threads": threads},
    }
    short = member | {"tenant": "short"}
    tenants = [{"name": "t", "allowance": "40%"}, {"name": "short", "allowance": "39%"}]
    both = {"fits": {"instances": [member]}, "short": {"instances": [short]}}
    task = {"duration": "2s", "policy": "deadline"}
    experiment = write_experiment(tmp_path, both, profile="full", tenants=tenants, task=task)
    print(rtcbench("run", experiment, "--out", tmp_path / "run", expect=3).stdout)
    found = scenarios(tmp_path / "run")
    granted = {each["name"]: each["granted"] for each in found["fits"]["instances"]}
    assert {name: (each["policy"], each["budget_ns"]) for name, each in granted.items()} == {
        "app.fast": ("deadline", 200_000),
        "app.slow": ("deadline", 2_000_000),
    }
    assert [column(tmp_path / f"run/fits/{name}.csv", "missed") for name in granted] == [
        [0] * 2000,
        [0] * 200,
    ]
    assert "40% is more than is left" in found["short"]["reason"]
    assert not (tmp_path / "run/short/files/app.log").read_text().strip()[0].isdigit()  # no thread ran


def test_each_limit_bit(run):
    assert loads(run, "fork-bomb")[0]["limit_hits"]["processes"] > 0
    assert loads(run, "memory-hog")[0]["limit_hits"]["memory"] > 0
    # The kernel's own word, apart from the counters that the agent reads.
    assert "Memory cgroup out of memory" in " ".join(scenarios(run)["memory-hog"]["warnings"])


def test_the_refusal_says_what_is_left(run):
    refused = loads(run, "over-asking")[1]
    assert "50% is more than is left" in refused["admission"]
    assert "CPU 1 has 30% left" in refused["admission"]
    assert refused["granted"] is None


def test_the_report_shows_the_answers(run):
    page = (run / "report.html").read_text()
    assert "granted 30% of CPU 1" in page
    assert "50% is more than is left" in page


def test_with_four_cores_online_the_reserved_one_is_a_partition(tmp_path):
    """As on a board. The host's clock says nothing about deadlines, so only the grants are checked."""
    chosen = ["--only", "protected", "--only", "over-asking", "--set", "task.iterations=500"]
    rtcbench("run", "isolation", "--clock", "host", *chosen, "--out", tmp_path)
    assert set(column(tmp_path / "protected/victim.csv", "cpu")) == {1}
    granted, refused = loads(tmp_path, "over-asking")
    assert (granted["granted"]["policy"], granted["granted"]["cpus"]) == ("deadline", [1])
    assert "CPU 1 has 30% left" in refused["admission"]
