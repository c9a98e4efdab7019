"""Runs as root in the guest: put two tenants through the named trials, and write down what happened.

The tenants act from shells in their own rootless containers. test_admit_guest.py judges the record.
"""

import ctypes
import functools
import json
import os
import pwd
import signal
import socket
import struct
import subprocess
import sys
import time
import traceback
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
SCHED_GETATTR, RECVFROM = 275, "207"  # on arm64
INSIDE = "python3 -S /usr/share/tenant_program.py"
# The guest's own /usr gives the container chrt, unshare and Python.
CONTAINER = (
    "podman run --rm --network none --log-driver none -v /usr:/usr:ro -v /run/rt-admit:/run/rt-admit:ro"
)
# A tenth to rt-admitd but a hundredth to the kernel, whose own test would otherwise hide an over-commit.
TENTH = "--budget 1ms --deadline 10ms --period 100ms"
# The same shares, with time to start in one period.
LONG_TENTH = "--budget 10ms --deadline 100ms --period 1s"
PATIENCE_S = {"interrupted": 300, "administration": 60, "convoy": 300}
HOLD = "sh -c 'echo granted; exec sleep 999'"


def sh(command):
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout.strip()


class Container:
    def __init__(self, tenant):
        self.tenant = tenant
        self.added = sh(f"rt-tenant add {tenant} --allowance 60%")
        root = "mkdir -p root/usr; ln -sf usr/bin usr/lib root"
        self._shell = subprocess.Popen(
            ["rt-tenant", "run", tenant, "sh", "-c", f"{root}; exec {CONTAINER} -i --rootfs ~/root sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.uid_map = self.run("cat /proc/self/uid_map")[1]

    def send(self, command):
        print(command, file=self._shell.stdin, flush=True)

    def reap(self):
        self._shell.wait(timeout=5)

    def line(self):
        return next(self._shell.stdout).strip()

    def run(self, command):
        self.send(f'({command}) </dev/null 2>&1; echo "status $?"')
        lines = []
        while not (line := self.line()).startswith("status "):
            lines.append(line)
        return int(line.split()[1]), "\n".join(lines)

    def ask(self, terms):
        """In the background. It says one line, `granted` or rt-admit's status, unless it is killed."""
        self.send(f"(rt-admit {terms} -- {HOLD}; s=$?; [ $s = 137 ] || echo $s) 2>/dev/null &")

    def hold(self, terms):
        self.ask(terms)
        assert self.line() == "granted"


container = functools.cache(Container)


def real_time():
    """Every user's live thread that is not SCHED_OTHER, on the kernel's word and not rt-admitd's."""
    found, call, attributes = [], ctypes.CDLL(None).syscall, ctypes.create_string_buffer(48)
    for task in Path("/proc").glob("[0-9]*/task/*"):
        try:
            if (uid := task.stat().st_uid) and not call(SCHED_GETATTR, int(task.name), attributes, 48, 0):
                _, policy, _, _, _, budget, deadline, _ = struct.unpack("IIQiIQQQ", attributes)
                if policy and field(task.name, "State") != "Z":
                    cpus, percent = list(os.sched_getaffinity(int(task.name))), 100 * budget / (deadline or 1)
                    user = pwd.getpwuid(uid).pw_name
                    found.append({"tid": int(task.name), "user": user, "cpus": cpus, "percent": percent})
        except OSError:
            continue
    return found


def books():
    return {"kernel": real_time(), "list": sh("rt-admit --list")[1]}


def clear():
    for cgroup in CGROUPS.glob("rt-admit-cpu*/uid-*"):
        (cgroup / "cgroup.kill").write_text("1")
    # A killed thread still has to exit within its budget.
    while any("populated 1" in path.read_text() for path in CGROUPS.glob("rt-admit-cpu*/cgroup.events")):
        time.sleep(0.05)
    time.sleep(0.2)


def whole_core():
    """Whether all 90% can be had, from rt-admitd and from the kernel."""
    return sh("rt-admit --period 10ms --budget 9ms --cpu 1 -- true")


def service():
    assert not sh("rt-admit --list")[0]  # waits for it
    return int((CGROUPS / "system.slice/rt-admitd.service/cgroup.procs").read_text())


def waiting(count):
    """Until so many clients have sent their request, and wait for the answer."""
    calls = []
    while calls.count(RECVFROM) < count:
        time.sleep(0.1)
        calls = sh("for pid in $(pgrep -x rt-admit); do cut -d' ' -f1 /proc/$pid/syscall; done")[1].split()


def field(pid, name):
    return Path(f"/proc/{pid}/status").read_text().split(f"\n{name}:")[1].split()[0]


def documented():
    return {"said": sh("sh -e documented.sh")}


def tenant():
    alice = container("alice")
    limits = CGROUPS / "user.slice/user-2000.slice"
    return {
        "added": alice.added,
        "uid_map": alice.uid_map,
        "limits": [(limits / name).read_text().strip() for name in ("memory.max", "pids.max")],
        "processes": (limits / "pids.current").read_text(),
        "cpus": alice.run("grep Cpus_allowed_list /proc/self/status")[1],
        "service": {name: field(service(), name) for name in ("CapPrm", "CapEff", "NoNewPrivs", "Seccomp")},
    }


def program():
    alice = container("alice")
    return {
        "family": alice.run(f"rt-admit --period 1ms --budget 200us -- {INSIDE} family"),
        "subordinate": alice.run(f"setpriv --reuid 1000 rt-admit {TENTH} -- rt-admit --list"),
        "status": alice.run("rt-admit --period 1ms --budget 200us -- sh -c 'exit 7'")[0],
        "missing": alice.run("rt-admit --period 1ms --budget 200us -- nothing")[0],
        "too much": alice.run("rt-admit --period 1ms --budget 601us -- echo ran"),
    }


def second_tenant():
    alice, bob = container("alice"), container("bob")
    alice.hold("--period 10ms --budget 5ms")
    bob.hold("--period 10ms --budget 1ms")
    return {
        "uid_map": bob.uid_map,
        "core": bob.run("rt-admit --period 10ms --budget 4ms -- echo ran"),
        "other cpu": bob.run("rt-admit --period 10ms --budget 1ms --cpu 2 -- echo ran"),
        "list": bob.run("rt-admit --list")[1],
        "stranger": sh("setpriv --reuid nobody rt-admit --period 10ms --budget 1ms -- echo ran"),
        "limits": sh("cd /sys/fs/cgroup/rt-admit-cpu1/uid-2001; cat memory.max pids.max")[1].split(),
    }


def race(requests, kill_after_grants=None, terms=LONG_TENTH):
    """All the requests are queued before the service sees any."""
    pid = service()
    os.kill(pid, signal.SIGSTOP)
    asking = [container(name) for name in requests]
    for each in asking:
        each.ask(terms)
    waiting(len(asking))
    os.kill(pid, signal.SIGCONT)
    midway = None
    if kill_after_grants is not None:
        # Above the service, so that this looks between its steps.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        while (midway := reserved_now()) < kill_after_grants:
            time.sleep(0.0002)
        os.kill(pid, signal.SIGKILL)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    found = {"answers": [each.line() for each in asking], "killed at": midway} | books()
    clear()
    return found


def reserved_now():
    tids = " ".join(path.read_text() for path in CGROUPS.glob("rt-admit-cpu1/uid-*/cgroup.threads"))
    return sum(os.sched_getscheduler(int(tid)) != os.SCHED_OTHER for tid in tids.split())


def races():
    both = ["alice", "bob"] * 8
    rounds = [race(both), race(both, 1), race(both, 3), race(both, 5)]
    return {"for the core": rounds, "for an allowance": race(["bob"] * 10), "after": whole_core()}


def nine_with_small_budgets():
    """Fifty races. Each has the 30 s that a whole trial has."""
    rounds = []
    for _ in range(50):
        signal.alarm(30)
        began = time.monotonic()
        rounds.append(race(["alice", "bob"] * 8, terms=TENTH) | {"took_s": time.monotonic() - began})
        print(len(rounds), rounds[-1]["took_s"], flush=True)
    return {"rounds": rounds}


def convoy():
    """One such race, with CPU 1 traced, and the kernel's stack wherever a reserved thread blocks there."""
    container("alice"), container("bob")
    blocked = "-R 'stacktrace if prev_state == 2 && prev_prio < 0'"
    assert not sh(f"trace-cmd start -C mono -b 16384 -M 2 -e sched_wakeup -e sched_switch {blocked}")[0]
    race(["alice", "bob"] * 8, terms=TENTH)
    return {"saved": sh("trace-cmd stop; trace-cmd show >out/convoy; trace-cmd reset")}


def malformed():
    alice = container("alice")
    alice.hold(TENTH)
    pid, before = service(), books()
    answers = alice.run(f"{INSIDE} malformed")[1].splitlines()
    return {"answers": answers, "before": before, "after": books(), "same service": service() == pid}


def silent_connections():
    bob = container("bob")
    bob.send(f"{INSIDE} silent &")
    said = bob.line()
    return {"bob": said, "alice": container("alice").run(f"rt-admit {TENTH} -- echo ran")}


def other_threads():
    container("alice").send("sleep 998 &")
    while (found := sh("pgrep -u alice -xf 'sleep 998'"))[0]:
        time.sleep(0.01)
    bob = container("bob")
    return {
        "from a container": bob.run(f"{INSIDE} reserve {found[1]}")[1],
        "from the host": sh(f"rt-tenant run bob {INSIDE} reserve {found[1]}")[1],
        "its own other process": bob.run(f"{INSIDE} reserve 1")[1],
        "kernel": real_time(),
        "its own thread": bob.run(f"{INSIDE} own_thread")[1],
    }


def pid_reuse():
    """Bob connects and ends, a process of Alice's gets his pid, and only then does his request come."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        if not (pid := os.fork()):
            os.setuid(pwd.getpwnam("bob").pw_uid)
            os._exit(connection.connect_ex("/run/rt-admit/socket"))
        os.waitpid(pid, 0)
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(pid - 1))
        with subprocess.Popen(["sleep", "999"], user="alice") as heir:
            connection.send(b"reserve budget_ns=1000000 period_ns=10000000")
            found = {"reused": heir.pid == pid, "answer": connection.recv(4096).decode()}
            found |= {"kernel": real_time(), "cgroup": Path(f"/proc/{heir.pid}/cgroup").read_text()}
            heir.kill()
    return found


def killed_clients():
    alice, found = container("alice"), {}
    for whom in ("program", "rt-admit"):
        alice.hold("--period 10ms --budget 6ms")
        (holder,) = real_time()
        os.kill(holder["tid"] if whom == "program" else int(field(holder["tid"], "PPid")), signal.SIGKILL)
        time.sleep(0.1)
        found[whom] = books() | {"whole core": whole_core()}
    os.kill(pid := service(), signal.SIGSTOP)
    alice.ask("--period 10ms --budget 6ms")
    waiting(1)
    os.kill(int(sh("pgrep -n -u alice -x rt-admit")[1]), signal.SIGKILL)
    os.kill(pid, signal.SIGCONT)
    return found | {"unanswered": books() | {"whole core": whole_core()}}


def killed_service():
    alice = container("alice")
    alice.hold("--period 10ms --budget 4ms")
    alice.hold("--period 10ms --budget 2ms")
    before = books()
    os.kill(first := service(), signal.SIGKILL)
    found = {"before": before, "after": books(), "more": alice.run(f"rt-admit {TENTH} -- echo ran")}
    os.kill(second := service(), signal.SIGKILL)
    os.kill(next(each["tid"] for each in before["kernel"] if each["percent"] == 40), signal.SIGKILL)
    alice.hold("--period 10ms --budget 4ms")
    return found | {"services": [first, second, service()], "replaced": books()}


def given_up():
    """Its owner makes a sleeping thread an ordinary one again."""
    alice = container("alice")
    alice.hold("--period 10ms --budget 6ms")
    time.sleep(0.2)
    changed = sh(f"rt-tenant run alice chrt --other --reset-on-fork --pid 0 {real_time()[0]['tid']}")
    return {"changed": changed, "whole core": whole_core()} | books()


def moved_by_systemd():
    command = "rt-admit --period 10ms --budget 6ms -- systemd-run --user --scope --quiet"
    then = "sh -c 'sleep 1; chrt -p $$; cat /proc/self/cgroup'"
    moved = sh(f"rt-tenant run alice {command} --expand-environment=no {then}")
    return {"moved": moved, "whole core": whole_core()}


def priority():
    alice = container("alice")
    fifo, deadline = "chrt --fifo 1 echo got", "chrt -d -T 1000000 -P 10000000 0 echo got"
    as_alice, every = "rt-tenant run alice", f"sh -c 'echo tried; {fifo}; {deadline}'"
    host, podman = "--pid host --ipc host --userns host", f"{as_alice} {CONTAINER}"
    root = "--rootfs /var/lib/tenants/alice/root"
    return {
        "rt": sh(f"runuser -u rt -- {fifo}"),
        "tenant": {
            "fifo": alice.run(fifo),
            "rr": alice.run("chrt --rr 1 echo got"),
            "deadline": alice.run(deadline),
            "raised limit": alice.run(f"prlimit --rtprio=99 {fifo}"),
            "under a reservation": alice.run(f"rt-admit --period 10ms --budget 1ms -- {fifo}"),
            "a larger reservation": alice.run(
                "rt-admit --period 10ms --budget 1ms -- chrt -R -d -T 5000000 -P 10000000 0 echo got"
            ),
            "login": sh(f"runuser -u alice -- {every}"),
            "user namespace": sh(f"{as_alice} unshare --map-root-user --pid --fork {every}"),
            "its systemd": sh(f"{as_alice} systemd-run --user -qP -p LimitRTPRIO=99 {every}"),
            "--ulimit": sh(f"{podman} --ulimit rtprio=99 {root} {every}"),
            "--cap-add": sh(f"{podman} --cap-add SYS_NICE,SYS_RESOURCE --ulimit host {root} {every}"),
            "--privileged": sh(f"{podman} --privileged {host} {root} {every}"),
        },
        "--cpu-rt-runtime": sh(f"{podman} --cpu-rt-runtime 950000 {root} {every}"),
        "inherited": sh(f"prlimit --rtprio=99 chrt -f 9 {as_alice} sh -c 'chrt -p $$; ulimit -Hr; id -Gn'"),
    }


def monitored(alice, during):
    """What `during` returns, and the samples of a reserved task of Alice's meanwhile."""
    monitor = "rt-monitor --policy deadline --period 1ms --budget 300us --cpu 1 --iterations 2000"
    start, reserve = time.monotonic_ns() + 500_000_000, "rt-admit --period 1ms --budget 300us --"
    alice.send(f"rm -f /victim.csv; {reserve} {monitor} --start {start} --output /victim.csv >/dev/null")
    time.sleep(0.6)
    return {"result": during(), "victim": alice.run("cat /victim.csv")[1]}


def inheritance():
    """Bob's reserved thread waits on a priority-inheriting lock whose holder spins, beside Alice's task."""
    alice, bob = container("alice"), container("bob")
    assert not sh("trace-cmd start -C mono -b 8192 -e sched_switch -e irq_handler_entry")[0]
    found = monitored(alice, lambda: bob.run(f"rt-admit --period 1ms --budget 300us -- {INSIDE} inheritance"))
    sh("trace-cmd stop; trace-cmd show >out/trace; trace-cmd reset")
    return found


def spinner_elsewhere():
    """The control for that: no tenant does anything, and root spins in user space on another core."""
    return monitored(container("alice"), lambda: sh("timeout 0.2 taskset -c 2 sh -c 'while :; do :; done'"))


def inheriting_locks():
    as_alice, probe = "rt-tenant run alice", f"{INSIDE} inheriting"
    host = "--privileged --security-opt seccomp=unconfined --rootfs /var/lib/tenants/alice/root"
    return {
        "denied": {
            "container": container("alice").run(probe)[1],
            "host": sh(f"{as_alice} {probe}")[1],
            "its systemd": sh(f"{as_alice} systemd-run --user -qP {probe}")[1],
            "--privileged": sh(f"{as_alice} {CONTAINER} {host} {probe}")[1],
        },
        "rt": sh(f"runuser -u rt -- rt-confine {probe}")[1],
        "login": sh(f"runuser -u alice -- rt-admit {TENTH} -- echo ran"),
        "forged": sh(f"runuser -u alice -- prlimit --msgqueue=819201 rt-admit {TENTH} -- echo ran"),
        "confined login": sh(f"runuser -u alice -- rt-confine rt-admit {TENTH} -- echo ran"),
    }


def failed_grant():
    """The kernel is made to refuse, which it can only do after the move."""
    limit = Path("/proc/sys/kernel/sched_deadline_period_max_us")
    before = limit.read_text()
    limit.write_text("1000")
    said = container("alice").run(f"{INSIDE} where_after")[1].splitlines()
    limit.write_text(before)
    return {"said": said}


def named_threads():
    alice, threads = container("alice"), "--thread fast=200us/1ms --thread slow=2ms/10ms"
    found = {"plain": alice.run("/usr/share/rates")}
    alice.send(f"rt-admit {threads} -- /usr/share/rates >/dev/null &")
    time.sleep(0.5)
    found |= {
        "granted": books(),
        "second": alice.run(f"rt-admit {threads} -- /usr/share/rates"),
        "then": books(),
    }
    clear()
    found |= {"misnamed": alice.run("rt-admit --thread fats=200us/1ms -- /usr/share/rates >/dev/null")}
    return found | {"whole core": whole_core()}


def blocked_log():
    """Nobody reads the pipe, as when the journal hangs."""
    found = {}
    for option in ("", "--lossy-output"):
        command = f"rt-admit {option} --period 1ms --budget 300us -- rt-loop --period 100us --log"
        with subprocess.Popen(command.split(), stdout=subprocess.PIPE) as loop:
            time.sleep(1.5)
            pid = sh("pgrep -x rt-loop")[1]
            before = int(field(pid, "voluntary_ctxt_switches"))
            time.sleep(0.1)
            found[option] = int(field(pid, "voluntary_ctxt_switches")) - before
            loop.kill()
        clear()
    return found


def flood():
    """On one core, since under the virtual clock work on any other would be added to Alice's wake-ups."""
    assert not sh("rt-tenant cpus none")[0]
    for cpu in (0, 2, 3):
        Path(f"/sys/devices/system/cpu/cpu{cpu}/online").write_text("0")
    assert not sh("rt-tenant cpus 1")[0]
    alice, bob = container("alice"), container("bob")
    asker = Container("dave")
    found = {"quiet": asker.run(f"{INSIDE} timed")[1]}
    bob.send(f"{INSIDE} flood &")
    time.sleep(0.2)
    found |= monitored(alice, lambda: asker.run(f"{INSIDE} timed")[1])
    return found | {"flooded": bob.line()}


def first_release():
    """A tenant that the first release's rt-tenant made."""
    made = sh("sh first-rt-tenant add old --allowance 20%")
    program = f"rt-admit {TENTH} -- {INSIDE} inheriting"
    return {
        "made": made,
        "run": sh(f"rt-tenant run old {program}"),
        "its systemd": sh(f"rt-tenant run old systemd-run --user -qP {program}"),
        "changed": sh("rt-tenant add old --memory 128M"),
        "removed": sh("rt-tenant remove old"),
        "left": traces_of("old"),
    }


def traces_of(name):
    files = "/etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/subuid /etc/subgid"
    folders = "/etc/security/limits.d /etc/rtcontainers/allowances /var/lib/tenants /var/lib/systemd/linger"
    return sh(f"{{ cat {files}; ls {folders}; }} 2>/dev/null | grep -Ew '{name}'")[1].splitlines()


def interrupted():
    """Each command is killed at moments all through it, and given again."""
    rounds, lengths_s = [], {}
    moments = 5 if Path("/run/systemd/users").is_dir() else 24
    for moment in range(moments + 1):
        found = {}
        for command in ("add erin --allowance 5%", "remove erin"):
            began = time.monotonic()
            if moment:
                after_s = lengths_s[command] * moment / (moments + 1)
                found[f"killed {command}"] = sh(f"timeout -s KILL {after_s:.4f} rt-tenant {command}")[0]
            found[command] = sh(f"rt-tenant {command}")
            lengths_s.setdefault(command, time.monotonic() - began)
            found[f"after {command}"] = traces_of("erin")
            found.setdefault("runs", sh("rt-tenant run erin sh -c 'touch file && id -un'"))
        rounds.append(found)
    return {"rounds": rounds}


def disk():
    found = {"added": sh("rt-tenant add full-disk --disk 64M")}
    found |= {"filled": sh("rt-tenant run full-disk dd if=/dev/zero of=file bs=1M count=100")}
    found |= {"bytes": Path("/var/lib/tenants/full-disk/file").stat().st_size}
    return found | {"removed": sh("rt-tenant remove full-disk"), "left": traces_of("full-disk")}


def administration():
    container("bob").hold(TENTH)
    found = {"busy": sh("rt-tenant cpus none"), "every cpu": sh("rt-tenant cpus 0-3"), "kept": books()}
    found |= {"two cpus": sh("rt-tenant cpus 1-2"), "changed": sh("rt-tenant add bob --memory 128M --cpus 1")}
    where = f"rt-admit {TENTH} -- grep Cpus_allowed_list /proc/self/status"
    found |= {"placed": {name: container(name).run(where)[1].split()[-1] for name in ("alice", "bob")}}
    limits = "user.slice/user-2001.slice/memory.max rt-admit-cpu1/uid-2001/memory.max"
    found |= {"limits": sh(f"cd /sys/fs/cgroup; cat {limits}")[1].split()}
    found |= {"not a tenant": [sh("rt-tenant add rt"), sh("rt-tenant remove rt")]}
    outsider = subprocess.Popen(["sleep", "999"], user="bob")
    found |= {"removed": sh("rt-tenant remove bob"), "after": books()}
    container("bob").reap()
    outsider.wait(timeout=5)
    found |= {"processes": sh("pgrep -u 2001")[1]}
    files = "/etc/passwd /etc/group /etc/subuid /etc/subgid"
    folders = "/etc/security/limits.d /etc/systemd/system /var/lib/tenants /var/lib/systemd/linger"
    found |= {"left": sh(f"{{ cat {files}; ls {folders}; }} | grep -E 'bob|2001'")[1]}
    found |= {"again": sh("rt-tenant add bob"), "none": sh("rt-tenant cpus none")}
    found |= {"features": Path("/sys/kernel/debug/sched/features").read_text().split()}
    return found | {"cpus": (CGROUPS / "cpuset.cpus.effective").read_text().strip()}


def stuck():
    """Where each thread on a reserved core is, now and a second later."""
    each = "cd /proc/$tid; pwd; grep State status; grep -E 'dl[.]|sum_exec' sched; cat stack"
    look = (
        f"cat /proc/uptime; for tid in $(cat {CGROUPS}/rt-admit-cpu*/uid-*/cgroup.threads); do {each}; done"
    )
    return sh(f"{look}; sleep 1; {look}")[1]


def time_out(*_):
    raise TimeoutError


def main():
    subprocess.run(["rt-tenant", "cpus", "1"], check=True)
    record = {}
    signal.signal(signal.SIGALRM, time_out)
    for name in sys.argv[1:]:
        print(name, flush=True)
        signal.alarm(PATIENCE_S.get(name, 30))
        try:
            record[name] = globals()[name]()
        except Exception:  # noqa: BLE001 - the other trials still tell something
            record[name] = {"error": traceback.format_exc() + stuck()}
            sh("systemctl kill --signal CONT rt-admitd")
            container.cache_clear()  # their shells may still owe a line
        clear()
        with Path("out/record.json").open("w") as file:
            json.dump(record, file, indent=1)
            file.flush()
            os.fsync(file)


main()
