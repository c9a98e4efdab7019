"""The memory, page size and time of `rtcbench report`. The samples are synthetic.

The day is 86.4 million rows, which need 4 GB of disk.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from summary import DAY_ROWS, MEMORY_LIMIT_MIB, measure

PAGE_LIMIT_MB = 10
SCALE = (1, 10, 16, 20, 32, 50, 64, 80, 100, 128, 256)

# Each case is a list of (scenario, mode, instances, rows).
CASES = {
    "three scenarios of 5,000 rows": [(mode, mode, 1, 5000) for mode in ("bare", "rootful", "rootless")],
    "1,027 instances in 14 scenarios": [
        *((f"rootless-{count}", "rootless", count, 200) for count in SCALE),
        ("simultaneous", "rootless", 256, 200),
        *((f"overloaded-{count}", "rootless", count, 200) for count in (4, 10)),
    ],
    "200 scenarios of 5,000 rows": [(f"case{number}", "bare", 1, 5000) for number in range(200)],
}
DAY = {f"a day at 1 kHz, {DAY_ROWS:,} rows": [("rootless", "rootless", 1, DAY_ROWS)]}

WRITE = """import ast, itertools, pathlib, sys
from support.runs import long_instance, scenario, write_run
seeds = itertools.count()
write_run(pathlib.Path(sys.argv[1]), [
    scenario(name, *(long_instance(rows, mode, seed=next(seeds)) for _ in range(count)))
    for name, mode, count, rows in ast.literal_eval(sys.argv[2])
])"""
WRITE_PRESET = """import pathlib, sys
from support.runs import write_preset
write_preset(pathlib.Path(sys.argv[1]), sys.argv[2])"""


def within_targets(name: str, program: str, argument: object) -> bool:
    with tempfile.TemporaryDirectory(prefix="rtcbench-perf-") as folder:
        page = Path(folder) / "report.html"
        measure(sys.executable, "-c", program, folder, argument)
        usage = measure(sys.executable, "-m", "rtcbench", "report", folder, "--out", page)
        page_mb = page.stat().st_size / 1e6
    print(f"{name:33} {usage} (target: {MEMORY_LIMIT_MIB})  page {page_mb:.1f} MB (target: {PAGE_LIMIT_MB})")
    return usage.peak_mib <= MEMORY_LIMIT_MIB and page_mb <= PAGE_LIMIT_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the day of samples, and the study")
    quick = parser.parse_args().quick
    met = [within_targets(name, WRITE, case) for name, case in (CASES if quick else CASES | DAY).items()]
    if not quick:
        met.append(within_targets("interference, at full size", WRITE_PRESET, "interference"))
    sys.exit(0 if all(met) else "a target was missed")


if __name__ == "__main__":
    main()
