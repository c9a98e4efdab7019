"""Tenants and rt-admitd in the guest, through rootless Podman. trials.py acts there, and this judges."""

import collections
import csv
import json
import re
import statistics
import subprocess
from pathlib import Path

import pytest

from support.cli import CHECKOUT
from support.guest import run_in_guest
from support.programs import compile_subject

pytestmark = [pytest.mark.boot, pytest.mark.xdist_group("admit")]

HERE = Path(__file__).parent
QUICK = ["tenant", "program", "malformed"]
# What each boot runs. Its name begins with its profile.
TRIALS = {
    "fast": QUICK,
    "fast-long": ["interrupted", "blocked_log"],
    "full": [
        *("documented", *QUICK, "second_tenant", "races", "silent_connections", "other_threads"),
        *("pid_reuse", "killed_clients", "killed_service", "given_up", "moved_by_systemd", "priority"),
        "administration",
    ],
    "full-escapes": [
        *("inheriting_locks", "failed_grant", "named_threads", "inheritance", "spinner_elsewhere"),
        *("first_release", "interrupted", "disk", "convoy", "flood"),
    ],
    "full-nine": ["nine_with_small_budgets"],
}


def in_boots(*names):
    boots = [pytest.param(name, marks=[pytest.mark.long] * (name != "fast")) for name in names]
    return pytest.mark.parametrize("trial", boots, indirect=True)


in_both, in_full, in_escapes = in_boots("fast", "full"), in_boots("full"), in_boots("full-escapes")
OTHER, DEADLINE = 0, 6
DONE = [0, ""]


def run_trials(folder, boot):
    script = f"cp tenant_program.py rates /usr/share; python3 trials.py {' '.join(TRIALS[boot])}"
    manual = (CHECKOUT / "docs/admission.md").read_text()
    (folder / "documented.sh").write_text(re.search(r"(?s)```sh\n(.*?)```", manual)[1])
    files = [HERE / "trials.py", HERE / "tenant_program.py", folder / "documented.sh"]
    files.append(compile_subject(folder / "rates", source="rates.c"))
    if "first_release" in TRIALS[boot]:
        released = ["git", "show", "175e8eb:meta-rtcontainers/files/rootfs/usr/bin/rt-tenant"]
        files.append(folder / "first-rt-tenant")
        files[-1].write_bytes(subprocess.check_output(released, cwd=CHECKOUT))
    out = run_in_guest(folder, script, files=files, profile=boot.partition("-")[0], limit_s=3000)
    return json.loads((out / "record.json").read_text()) | {"out": {"folder": out}}


@pytest.fixture(scope="module")
def records():
    return {}


@pytest.fixture
def trial(request, records, tmp_path):
    """The record of a trial by its name. Each boot is made once."""
    if request.param not in records:
        records[request.param] = None
        records[request.param] = run_trials(tmp_path, request.param)
    assert records[request.param], "the guest failed in an earlier test"

    def find(name):
        found = records[request.param][name]
        assert "error" not in found, found["error"]
        return found

    return find


def held(books):
    """Each user's percent of CPU 1, once the kernel and the list are seen to agree on every thread."""
    listed = re.findall(r"(?m)^reservation user=(\w+) cpu=(\d+) .* tid=(\d+) .* share=(\d+)%", books["list"])
    assert sorted((user, [int(cpu)], int(tid), int(share)) for user, cpu, tid, share in listed) == sorted(
        (each["user"], each["cpus"], each["tid"], each["percent"]) for each in books["kernel"]
    )
    sums = collections.Counter()
    for each in books["kernel"]:
        sums[each["user"]] += each["percent"]
    assert f"core cpu=1 capacity=90% reserved={sums.total():.0f}% " in books["list"]
    return sums


@in_both
def test_one_command_makes_a_limited_tenant_that_is_kept_off_the_reserved_core(trial):
    found = trial("tenant")
    assert found["added"] == [0, "alice: uid 2000, allowance 60%, CPUs any, 256M, 256 processes"]
    assert found["uid_map"].split() == ["0", "2000", "1", "1", "165536", "65536"]
    assert found["limits"] == [str(256 << 20), "256"]
    assert int(found["processes"]) > 0
    assert found["cpus"].split()[1] == "0,2-3"


@in_both
def test_the_service_has_only_cap_sys_nice_in_force(trial):
    capabilities = {"CapEff": f"{1 << 23:016x}", "CapPrm": f"{1 << 23 | 1 << 1:016x}"}
    assert trial("tenant")["service"] == capabilities | {"NoNewPrivs": "1", "Seccomp": "2"}


@in_both
def test_the_budget_covers_the_main_thread_of_a_program_that_forks_and_starts_threads(trial):
    found = trial("program")
    assert found["family"] == [0, f"child {OTHER} 1\nthread {OTHER} 1\nmain {DEADLINE} 1"]
    assert (found["status"], found["missing"]) == (7, 127)


@in_both
def test_another_user_inside_the_container_draws_on_the_tenants_allowance(trial):
    assert "user name=alice allowance=60% reserved=10% left=50%" in trial("program")["subordinate"][1]


@in_both
def test_a_request_past_the_allowance_is_told_what_is_left(trial):
    said = "60.1% is more than is left. alice has 60% left of its allowance of 60%; CPU 1 has 90% left."
    assert trial("program")["too much"] == [75, f"rt-admit: refused: {said}"]


@in_both
def test_malformed_requests_change_nothing(trial):
    found = trial("malformed")
    assert [answer.split()[0] for answer in found["answers"]] == ["invalid"] * 22
    assert found["same service"]
    assert found["after"] == found["before"]
    assert held(found["after"]) == {"alice": 10}


@in_full
def test_the_manuals_commands_run_the_monitor_under_a_reservation(trial):
    status, said = trial("documented")["said"]
    assert status == 0, said
    assert "deadline" in said.lower()


@in_full
def test_a_second_tenant_has_its_own_ids_and_what_the_first_has_left(trial):
    found = trial("second_tenant")
    assert found["uid_map"].split() == ["0", "2001", "1", "1", "231072", "65536"]
    assert found["limits"] == [str(256 << 20), "256"]
    assert [found[key][0] for key in ("core", "other cpu", "stranger")] == [75] * 3
    assert "bob has 50% left of its allowance of 60%; CPU 1 has 30% left." in found["core"][1]
    assert "CPU 2 is not open to bob" in found["other cpu"][1]
    assert "nobody has no allowance" in found["stranger"][1]
    assert "reservation user=bob" in found["list"]
    assert "alice" not in found["list"]


@in_full
def test_racing_requests_fill_a_core_exactly_also_when_the_service_is_killed_among_them(trial):
    found = trial("races")
    for race in found["for the core"]:
        assert collections.Counter(race["answers"]) == {"granted": 9, "75": 7}
        assert held(race).total() == 90
        assert max(held(race).values()) <= 60
    assert all(0 < race["killed at"] < 9 for race in found["for the core"][1:])
    assert held(found["for an allowance"]) == {"bob": 60}
    assert found["after"] == DONE


@in_full
def test_one_who_connects_and_says_nothing_holds_nobody_up(trial):
    assert trial("silent_connections") == {"bob": "200", "alice": [0, "ran"]}


@in_full
def test_only_the_callers_own_threads_can_be_named(trial):
    found = trial("other_threads")
    for key in ("from a container", "from the host", "its own other process"):
        assert re.match(r"refused \d+ is not a thread of the process that asked", found[key])
    assert found["kernel"] == []
    assert found["its own thread"] == f"granted cpu=1\nthread {DEADLINE} 1\nmain {OTHER} 1"


@in_full
def test_the_heir_to_a_callers_pid_is_left_alone(trial):
    found = trial("pid_reuse")
    assert found["reused"]
    assert found["answer"].startswith("refused the process that connected has ended")
    assert found["kernel"] == []
    assert "rt-admit" not in found["cgroup"]


@in_full
@pytest.mark.parametrize("whom", ["program", "rt-admit", "unanswered"])
def test_a_killed_client_leaves_the_whole_core(trial, whom):
    found = trial("killed_clients")[whom]
    assert (held(found), found["whole core"]) == ({}, DONE)


@in_full
def test_a_killed_service_comes_back_with_the_right_books(trial):
    found = trial("killed_service")
    assert len(set(found["services"])) == 3
    assert found["after"] == found["before"]
    assert held(found["after"]) == held(found["replaced"]) == {"alice": 60}
    assert found["replaced"]["kernel"] != found["before"]["kernel"]
    assert found["more"][0] == 75


@in_full
def test_a_reservation_given_up_in_sleep_returns_to_the_core(trial):
    found = trial("given_up")
    assert (found["changed"], held(found), found["whole core"]) == (DONE, {}, DONE)


@in_full
def test_a_thread_that_systemd_moves_off_its_core_loses_the_policy(trial):
    found = trial("moved_by_systemd")
    assert "policy: SCHED_OTHER" in found["moved"][1]
    assert "/user@2000.service/" in found["moved"][1]
    assert found["whole core"] == DONE


@in_full
def test_a_tenant_gets_no_priority_where_the_bench_user_does(trial):
    found = trial("priority")
    assert found["rt"] == [0, "got"]
    for way, (status, said) in found["tenant"].items():
        assert status, way
        assert "got" not in said.split(), way
        assert "Operation not permitted" in said, way
    assert "got" not in found["--cpu-rt-runtime"][1].split()
    assert re.search(r"(?s)policy: SCHED_OTHER.*\n0\nalice$", found["inherited"][1])


@in_full
def test_a_change_of_cpus_that_cannot_be_made_loses_nothing(trial):
    found = trial("administration")
    assert (found["busy"][0], found["every cpu"][0]) == (2, 2)
    assert "programs still run on CPU 1" in found["busy"][1]
    assert "so they stay 1. CPU 3 cannot be a partition" in found["every cpu"][1]
    assert held(found["kept"]) == {"bob": 10}
    assert (found["none"], found["cpus"]) == (DONE, "0-3")
    assert "NO_HRTICK_DL" in found["features"]


@in_full
def test_a_program_goes_to_the_emptiest_cpu_that_is_open_to_its_tenant(trial):
    found = trial("administration")
    assert (found["two cpus"], found["placed"]) == (DONE, {"alice": "2", "bob": "1"})


@in_full
def test_a_tenant_can_be_changed_and_removed_and_no_other_user_can(trial):
    found = trial("administration")
    assert found["changed"] == [0, "bob: uid 2001, allowance 60%, CPUs 1, 128M, 256 processes"]
    assert found["limits"] == [str(128 << 20)] * 2
    assert found["not a tenant"] == [[2, "rt-tenant: the user rt exists, and is not a tenant"]] * 2
    assert (found["removed"], held(found["after"]), found["processes"], found["left"]) == (DONE, {}, "", "")
    assert found["again"] == [0, "bob: uid 2001, allowance 0%, CPUs any, 256M, 256 processes"]


@in_boots("full-nine")
@pytest.mark.xfail(strict=True, raises=AssertionError, reason="a race can take over 30 s: see the next test")
def test_nine_programs_with_small_budgets_start_together_fifty_times(trial):
    rounds = trial("nine_with_small_budgets")["rounds"]
    lengths_s = [each["took_s"] for each in rounds]
    print(f"a race took {statistics.median(lengths_s):.1f} s, and at most {max(lengths_s):.1f} s")
    assert [collections.Counter(each["answers"]) for each in rounds] == [{"granted": 9, "75": 7}] * 50
    assert [held(each).total() for each in rounds] == [90] * 50


@in_escapes
def test_that_stall_is_a_lock_handed_to_threads_that_are_throttled(trial):
    """A thread that gets a lock after its deadline sleeps until its next period, with the core idle."""
    assert trial("convoy")["saved"][0] == 0
    trace = (trial("out")["folder"] / "convoy").read_text()
    blocked, woken, delays_s = set(), {}, []
    for time_s, event, fields in re.findall(r" ([\d.]+): sched_(switch|wakeup): (.*)", trace):
        said = dict(re.findall(r"(\w+)=(\S+)", fields))
        if event == "wakeup" and said["pid"] in blocked:
            blocked.remove(said["pid"])
            woken[said["pid"]] = float(time_s)
        if event == "switch" and (said["prev_state"], said["prev_prio"]) == ("D", "-1"):
            blocked.add(said["prev_pid"])
        if event == "switch" and said["next_pid"] in woken and said["prev_pid"] == "0":
            delays_s.append(float(time_s) - woken[said["next_pid"]])
        woken.pop(said.get("next_pid"), None)
    locks = collections.Counter(re.findall(r"=> (?:rt_spin_lock|rt_\w+_lock|down_\w+)\S*\n => (\w+)", trace))
    long_s = [each for each in delays_s if each > 0.005]
    print(f"{len(long_s)} waits after a lock was free, of {sum(long_s):.2f} s in all: {locks.most_common(5)}")
    assert long_s
    assert max(long_s) < 0.2  # each for the next period, or the one after an overrun


def jobs_of(found):
    return [
        {key: int(value) for key, value in job.items()}
        for job in csv.DictReader(found["victim"].splitlines())
    ]


@in_escapes
@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the virtual clock: see the next test")
def test_a_neighbours_lock_costs_a_reservation_no_deadline_with_four_cores_online(trial):
    found = trial("inheritance")
    start_ns, end_ns, _ = map(int, found["result"][1].split())
    jobs = jobs_of(found)
    assert jobs[0]["release_ns"] < start_ns < end_ns < jobs[-1]["release_ns"]
    assert [job["missed"] for job in jobs] == [0] * 2000


@in_escapes
def test_those_deadlines_are_lost_while_the_emulator_runs_another_core(trial):
    """CPU 1 stands still on its way to the task, which uses up the budget. Any spinner does the same."""
    trace = (trial("out")["folder"] / "trace").read_text()
    found = re.findall(
        r"\[(\d+)\] \S+ +([\d.]+): sched_switch: .* prev_state=(\S+) .* next_comm=(\S+)", trace
    )
    switches = [(float(time_s) * 1e9, int(cpu), state, new) for cpu, time_s, state, new in found]
    late = [job for job in jobs_of(trial("inheritance")) if job["missed"]]
    for release_ns in (job["release_ns"] for job in late):
        into, out = [each for each in switches if each[0] > release_ns and each[1] == 1][:2]
        running = {cpu: new for time_ns, cpu, _, new in switches if time_ns < release_ns + 100_000}
        print(f"{(out[0] - release_ns) / 1000:.0f} us from the release to the end of its turn; {running}")
        assert (into[3], out[2][0]) == ("rt-monitor", "R")  # throttled, in a job of 0.1 us
        assert out[0] - release_ns > 300_000
        assert [new for cpu, new in running.items() if cpu != 1 and not new.startswith("swapper/")]
    print(
        control := sum(job["missed"] for job in jobs_of(trial("spinner_elsewhere"))), "missed in the control"
    )
    assert 0 < sum(job["missed"] for job in late) < control


@in_escapes
def test_a_tenant_has_no_inheriting_lock_wherever_it_can_have_a_reservation(trial):
    found = trial("inheriting_locks")
    assert (set(found["denied"].values()), found["rt"]) == ({"38"}, "0")  # ENOSYS
    assert found["login"][0] == 75
    assert "priority inheritance" in found["login"][1]
    assert "Operation not permitted" in found["forged"][1]
    assert found["confined login"] == [0, "ran"]


@in_escapes
def test_a_failed_grant_leaves_the_process_where_it_was(trial):
    before, answer, after = trial("failed_grant")["said"]
    assert answer.startswith("refused the kernel does not admit it")
    assert after == before


@in_escapes
def test_named_threads_are_admitted_all_or_none(trial):
    found = trial("named_threads")
    assert "Operation not permitted" in found["plain"][1]
    assert [each["percent"] for each in found["granted"]["kernel"]] == [20, 20]
    assert found["second"][0] == 75  # one of its threads would have fitted
    assert held(found["granted"]) == held(found["then"]) == {"alice": 40}
    assert found["misnamed"][0] == 75
    assert "no thread named fats" in found["misnamed"][1]
    assert found["whole core"] == DONE


@in_escapes
def test_a_flood_is_paced_and_costs_others_little(trial):
    found = trial("flood")
    quiet_ms, flooded_ms = (max(map(int, found[key].split())) / 1e6 for key in ("quiet", "result"))
    made, answered = map(int, found["flooded"].split())
    print(f"slowest grant: {quiet_ms:.1f} ms; beside {made} requests, {answered} answered: {flooded_ms:.1f}")
    assert flooded_ms - quiet_ms < 50
    assert answered <= 64 + 250 + 1 < made / 10
    assert [job["missed"] for job in jobs_of(found)] == [0] * 2000


@in_escapes
def test_a_tenant_of_the_first_release_works_and_is_confined(trial):
    found = trial("first_release")
    assert (found["made"][0], found["run"], found["its systemd"]) == (0, [0, "38"], [0, "38"])
    assert "allowance 20%, CPUs any, 128M" in found["changed"][1]
    assert (found["removed"], found["left"]) == (DONE, [])


@in_boots("fast-long", "full-escapes")
def test_rt_tenant_killed_at_any_moment_can_be_run_again(trial):
    whole, *rounds = trial("interrupted")["rounds"]
    add, remove = "add erin --allowance 5%", "remove erin"
    for each in rounds:
        assert [each[key] for key in (add, f"after {add}", "runs")] == [
            whole[add],
            whole[f"after {add}"],
            [0, "erin"],
        ]
        assert each[remove] == DONE or "there is no tenant" in each[remove][1]
        assert each[f"after {remove}"] == []
    for command in (add, remove):
        assert sum(bool(each[f"killed {command}"]) for each in rounds) > len(rounds) / 2


@in_escapes
def test_a_tenant_with_a_disk_fills_only_that(trial):
    found = trial("disk")
    assert found["added"][0] == 0, found["added"]
    assert "No space left" in found["filled"][1]
    assert 32 << 20 < found["bytes"] < 64 << 20
    assert (found["removed"], found["left"]) == (DONE, [])


@in_boots("fast-long")
def test_a_blocked_log_stops_a_loop_unless_its_output_is_lossy(trial):
    found = trial("blocked_log")
    assert found[""] == 0
    assert found["--lossy-output"] > 500
