"""What a tenant runs in the guest's trials. Each function speaks to rt-admitd or reports on itself."""

import _thread
import os
import sys
import time
from _socket import AF_UNIX, MSG_DONTWAIT, SOCK_SEQPACKET, socket

GOOD = b"reserve budget_ns=1000000 period_ns=10000000"
MALFORMED = [
    *(b"\n", b"\xff" * 200, b"reserve", b"list all", GOOD.upper(), GOOD + b" " * 100_000, GOOD + b"\0"),
    *(GOOD + tail for tail in (b" uid=0", b" pid=1", b" cpu=64", b" cpu=-1", b" tid=0", b" tid=4294967297")),
    *(GOOD + tail for tail in (b" budget_ns=1", b" deadline_ns=0", b" deadline_ns=10000001", b" cpu")),
    *(GOOD.replace(b"=1000000 ", b"=%d " % ns) for ns in (0, -1000000, 10000001, 2**63, 2**64 + 1000000)),
]


def connect():
    connection = socket(AF_UNIX, SOCK_SEQPACKET)
    connection.connect("/run/rt-admit/socket")
    return connection


def ask(packet, pause_s=0.01):
    while True:
        connection = connect()
        connection.send(packet)
        if not (answer := connection.recv(4096).decode()).startswith("again "):
            return answer
        time.sleep(pause_s)


def say(who):
    print(who, os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK, *os.sched_getaffinity(0), flush=True)


def in_thread(function):
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(lambda: (function(), done.release()), ())
    done.acquire()


def family():
    if not os.fork():
        say("child")
        os._exit(0)
    os.wait()
    in_thread(lambda: say("thread"))
    say("main")


def malformed():
    for packet in MALFORMED:
        print(ask(packet))


def silent():
    connections = [connect() for _ in range(200)]
    print(len(connections), flush=True)
    time.sleep(5)


def reserve(tid):
    print(ask(GOOD + f" tid={tid}".encode()))


def own_thread():
    in_thread(lambda: (reserve(_thread.get_native_id()), say("thread")))
    say("main")


def inheriting():
    """The errno of taking a free priority-inheriting futex, or 0."""
    import ctypes

    futex, lock_pi, word = 98, 6, ctypes.c_int(0)  # on arm64
    failed = ctypes.CDLL(None, use_errno=True).syscall(futex, ctypes.byref(word), lock_pi, 0, None)
    print(ctypes.get_errno() if failed else 0)


def where_after():
    def cgroup():
        with open("/proc/self/cgroup") as file:  # noqa: PTH123
            return file.read().strip()

    print(cgroup(), ask(GOOD), cgroup(), sep="\n")


def timed():
    """How long ten grants take, in nanoseconds. Each is for a new process."""
    for _ in range(10):
        if not os.fork():
            began = time.monotonic_ns()
            answer = ask(GOOD, pause_s=0)
            print(time.monotonic_ns() - began if answer.startswith("granted") else answer, flush=True)
            os._exit(0)
        os.wait()
        time.sleep(0.05)


def flood():
    """Requests and bare connections, as fast as they can be made. Prints how many, and how many answers."""
    until, made, answered, held = time.monotonic() + 2.5, 0, 0, []
    while time.monotonic() < until:
        try:
            held.append(connect())
            made += 1
            held[-1].send(b"list")
            if len(held) > 30:
                answered += bool(held.pop(0).recv(4096, MSG_DONTWAIT))
        except OSError:
            continue
    print(made, answered, flush=True)


def inheritance():
    import ctypes

    libc, (attributes, lock) = ctypes.CDLL(None), (ctypes.create_string_buffer(64) for _ in range(2))
    libc.pthread_mutexattr_setprotocol(attributes, 1)  # PTHREAD_PRIO_INHERIT
    libc.pthread_mutex_init(lock, attributes)
    held = _thread.allocate_lock()
    held.acquire()

    def hold():
        libc.pthread_mutex_lock(lock)
        held.release()
        time.sleep(0.01)
        start, used = time.monotonic_ns(), time.thread_time_ns()
        while time.monotonic_ns() < start + 100_000_000:
            pass
        print(start, time.monotonic_ns(), time.thread_time_ns() - used, flush=True)
        libc.pthread_mutex_unlock(lock)

    _thread.start_new_thread(hold, ())
    held.acquire()
    libc.pthread_mutex_lock(lock)


globals()[sys.argv[1]](*sys.argv[2:])
