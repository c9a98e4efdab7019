import re

import pytest

from rtcbench.units import parse_duration_ns
from support.monitor import BENCH, PLAIN


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--period 1000", "--period '1000' is not a number with a unit"),
        ("--period 1,5ms", "is not a number with a unit"),
        ("--period -1ms", "is negative"),
        ("--period 0ms", "is shorter than 1000ns"),
        ("--period 1.0005us", "not a whole number of nanoseconds"),
        ("--duration 99999999999999999999999h", "longer than a year"),
        ("--iterations 0", "--iterations 0 is outside 1 to"),
        ("--iterations 1e6", "not a whole number"),
        ("--iterations 99999999999999999999", "too large"),
        ("--iterations 5 --duration 1s", "not both"),
        ("--warmup 2000000000 --period 1h", "longer than a year"),
        ("--priority 100", "outside 0 to 99"),
        ("--priority 0", "needs a --priority of 1 to 99"),
        ("--policy idle", "--policy 'idle'"),
        ("--policy deadline", "needs --budget"),
        ("--policy deadline --budget 2ms", "--budget <= --deadline <= --period"),
        ("--budget 100us", "would not enforce --budget"),
        ("--backend evl", "not one that this build has"),
        ("--workload addmul --size 3000000000", "at most 2147483647"),
        ("--sleep never", "neither absolute nor relative"),
        ("--cpu 5000", "--cpu 5000 is outside"),
        ("--control d", "needs --iterations or --duration"),
        ("--control d --iterations 1 --start 5", "--start cannot go with --control"),
        ("--output=", "--output needs 1 to"),
        ("--perod 1ms", "--perod"),
        ("--period", "requires an argument"),
        ("1ms", "'1ms' is not an option"),
    ],
)
def test_bad_usage_is_named(monitor, options, message):
    done = monitor.run(options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("text", ["25.6ms", "1.000000001s", "0.1min", "0.00025h", "1500ns", "7µs", "2MS"])
def test_durations_read_as_the_harness_reads_them(evl, text):
    done = evl(f"--iterations 2 --period {text}")
    first, second = done.log["sleep"]
    assert second - first == parse_duration_ns(text)


def test_help_and_the_manual_list_every_option(monitor):
    options = set(
        re.findall(r'{ "([a-z-]+)", \w+_argument', (BENCH / "target/rt-monitor/options.c").read_text())
    )
    assert len(options) > 20
    for text in monitor.run("--help").stdout, (BENCH.parent / "docs/programs.md").read_text():
        assert options <= set(re.findall(r"--([a-z-]+)", text))


def test_version_lists_the_back_ends(monitor, locking):
    assert monitor.run("--version").stdout.endswith("(back ends: posix)\n")
    assert locking.run("--version").stdout.endswith("(back ends: posix evl)\n")


def test_an_existing_file_is_left_alone(monitor):
    monitor.csv.write_text("yesterday's results")
    done = monitor.run(f"{PLAIN} --iterations 1 --output out.csv")
    assert done.returncode == 2
    assert "out.csv exists" in done.stderr
    assert monitor.csv.read_text() == "yesterday's results"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--start 5", "Give a later start"),
        ("--cpu 1023", "asked for CPU 1023, but may run on CPUs"),
        ("--buffer 2 --writer-cpu 1023", "--writer-cpu 1023"),
        ("--output no/such.csv", "cannot create no/such.csv: No such file"),
    ],
)
def test_a_run_that_cannot_begin_leaves_no_file(monitor, options, message):
    done = monitor.run(f"{PLAIN} --iterations 5 --output out.csv {options}")
    assert done.returncode == 3
    assert message in done.stderr
    assert not monitor.csv.exists()
