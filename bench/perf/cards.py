"""The bench card beside the flight card: size, and the time from reset to a baked-in program's first job."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# The counter has run since the reset. QEMU's generic board is no use here: its disks take the host's time.
PROGRAM = r"""
#include <stdio.h>
#include <unistd.h>
int main(void) {
    unsigned long count, rate;
    __asm__ volatile("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(count), "=r"(rate));
    printf("%.1f\n", (double)count / rate);
    fflush(stdout);
    pause();
}
"""
UNIT = """[Container]
Image=localhost/first
Network=none
LogDriver=journald
Volume=/run/rt-admit:/run/rt-admit:ro
Volume=/usr/bin/rt-admit:/usr/bin/rt-admit:ro
Entrypoint=/usr/bin/rt-admit
Exec=--period 1ms --budget 200us --cpu 1 -- /first
"""
ASK = "journalctl -b -o cat -t first; du -xsm / | cut -f 1"

with tempfile.TemporaryDirectory() as scratch:

    def rtcbench(*arguments: str) -> str:
        return subprocess.check_output([sys.executable, "-m", "rtcbench", *arguments], cwd=scratch, text=True)

    compiler = ["aarch64-linux-gnu-gcc", "-O2", "-static", "-xc", "-", "-o", "first"]
    subprocess.run(compiler, input=PROGRAM, text=True, cwd=scratch, check=True)
    rtcbench("pack", "first", "--out", "first.tar")
    Path(scratch, "first.container").write_text(UNIT)
    Path(scratch, "image.yaml").write_text("applications: [first.container]\ntenants: {payload: }\n")
    print("emulated, virtual clock, full profile, with no boot firmware")
    for name, options in (("bench", []), ("flight", ["--flight"])):
        rtcbench("image", "--image", "image.yaml", "--out", name, *options)
        listed = json.loads(Path(scratch, f"{name}.cdx.json").read_text())["components"]
        print(f"{name}: {sum('purl' in each for each in listed)} packages")
        for boot in ("first", "second"):
            job_s, root_mib = rtcbench("shell", "--image", name, "--disk", f"{name}.disk", ASK).split()
            print(f"  {boot} boot: first job after {job_s} s; {root_mib} MiB in the root", flush=True)
