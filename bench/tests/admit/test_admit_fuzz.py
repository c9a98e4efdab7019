"""rt-admitd's request parser under libFuzzer, AddressSanitizer and UBSan."""

import subprocess
from pathlib import Path

import pytest

from rtcbench.resources import TARGET_SOURCES

PARSER = TARGET_SOURCES / "rt-admit/protocol.c"
SEEDS = [
    "list",
    "join cpu=1 share_ppm=1000000",
    "reserve budget_ns=200000 period_ns=1000000\n",
    "reserve budget_ns=50000 deadline_ns=50000 period_ns=1000000000 cpu=63 tid=2147483647",
]


def fuzz(folder, parser, runs):
    sources = [Path(__file__).with_name("fuzz_request.c"), parser, TARGET_SOURCES / "rt-monitor/quantity.c"]
    options = ["-O1", "-D_GNU_SOURCE", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["clang", *options, f"-I{PARSER.parent}", *sources, "-o", folder / "fuzzer"], check=True)
    (folder / "corpus").mkdir()
    for number, seed in enumerate(SEEDS):
        (folder / f"corpus/{number}").write_text(seed)
    command = ["./fuzzer", "-seed=1", f"-runs={runs}", "-max_len=300", "-use_value_profile=1", "corpus"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


@pytest.mark.parametrize("runs", [100_000, pytest.param(5_000_000, marks=pytest.mark.long)])
def test_no_request_breaks_the_parser_or_passes_its_limits(runs, tmp_path):
    done = fuzz(tmp_path, PARSER, runs)
    assert done.returncode == 0, done.stderr[-4000:]
    print(f"{int(done.stdout)} of {runs} inputs were accepted as reservations")
    assert int(done.stdout) > runs // 1000


@pytest.mark.long
@pytest.mark.parametrize(
    ("right", "wrong", "finding"),
    [
        ("length >= REQUEST_MAX", "length > REQUEST_MAX", "out of bounds"),
        ("request->cpu >= MAX_CPUS", "request->cpu > MAX_CPUS", "request.cpu < 64"),
        ("!value || ", "", "null pointer"),
    ],
)
def test_the_fuzzer_finds_a_planted_fault(right, wrong, finding, tmp_path):
    (tmp_path / "protocol.c").write_text(PARSER.read_text().replace(right, wrong))
    assert finding in fuzz(tmp_path, tmp_path / "protocol.c", 5_000_000).stderr
