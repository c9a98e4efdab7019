"""The worked example, by the commands that docs/own-program.md prints."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rtcbench.targets import qemu
from support.cli import CHECKOUT, rtcbench
from support.experiments import scenarios
from support.guest import run_in_guest

# A tenant can still run a unit with no help from rt-update. The guest runs this at each of its two boots.
SCRIPT = """
witness() {
    tries=60
    until pid=$(rt-admit --list | sed -n 's/^reservation .* pid=\\([0-9]*\\) .*command=pointing$/\\1/p') &&
        [ -n "$pid" ] && [ "$pid" != "$last" ]; do
        [ $((tries -= 1)) -gt 0 ] || { journalctl --no-pager -n 80; exit 1; }
        sleep 1
    done
    last=$pid
    {
        rt-admit --list
        chrt -p "$pid"
        cat "/proc/$pid/status" "/proc/$pid/uid_map"
        sleep 1
        grep ^voluntary "/proc/$pid/status"
        echo "boot $(cat /proc/sys/kernel/random/boot_id)"
        echo "program $(sha256sum <"/proc/$pid/exe")"
        journalctl --no-pager -b -o cat CONTAINER_NAME=systemd-pointing | sed 's/^/said /'
    } | tee "seen/$1"
}

set -e
if [ -d seen ]; then
    witness rebooted
    mv seen/* out
    exit
fi
mkdir seen
rt-tenant cpus 1
rt-tenant add payload --allowance 20%
rt-tenant run payload podman load <pointing.tar
rt-tenant run payload mkdir -p .config/containers/systemd
rt-tenant run payload tee .config/containers/systemd/pointing.container <pointing.container
rt-tenant run payload systemctl --user daemon-reload
rt-tenant run payload systemctl --user start pointing
witness installed
kill -SEGV "$pid"
witness crashed
mv second.tar pointing.tar
rt-tenant run payload podman load <pointing.tar
rt-tenant run payload systemctl --user restart pointing
witness replaced
# The quick image lays its own copies of these over the root at every boot. A board does not.
for file in /etc/subuid /etc/subgid; do
    echo "f+~ $file 0644 - - - $(base64 -w0 $file)"
done >/etc/tmpfiles.d/kept.conf
rmdir out
sync
systemctl reboot
sleep infinity
"""


def commands(heading):
    page = (CHECKOUT / "docs/own-program.md").read_text()
    return re.findall(r"(?s)```sh\n(.*?)```", page.split(f"\n### {heading}\n")[1].split("\n##")[0])


def shell(script, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, check=True)


def copied(folder):
    for part in ("examples/pointing", "bench/target/include"):
        shutil.copytree(CHECKOUT / part, folder / part, ignore=shutil.ignore_patterns("results"))
    return folder / "examples/pointing"


def test_it_builds_and_its_experiment_is_accepted(tmp_path):
    shell("make", example := copied(tmp_path))
    assert "3 to run" in rtcbench("run", example / "experiment.yaml", "--dry-run").stdout


@pytest.mark.boot
@pytest.mark.long
def test_from_source_to_report(tmp_path):
    run = copied(tmp_path) / "results/latest"
    shell(*commands("Build and measure it"), tmp_path)
    found = {name: scenario["instances"][0] for name, scenario in scenarios(run).items()}
    assert {name: each["samples"] for name, each in found.items()} == dict.fromkeys(found, 2000)
    granted = found["reserved"]["granted"]
    assert (granted["policy"], granted["budget_ns"], granted["host_uid"]) == ("deadline", 200_000, 2000)
    assert (run / "exact/files/pointing.log").read_text() == "pointing 1\n"
    assert "pointing.tar" in (run / "report.html").read_text()


@pytest.mark.boot
@pytest.mark.long
def test_it_has_its_reservation_after_a_crash_a_new_image_and_a_reboot(tmp_path, monkeypatch):
    example, checksums = copied(tmp_path), {}
    for version, build in ((2, "make VERSION=2; mv pointing.tar second.tar"), (1, "make")):
        shell(build, example)
        checksums[version] = hashlib.sha256((example / "build/pointing").read_bytes()).hexdigest()
    usual = qemu.command_line
    monkeypatch.setattr(qemu, "command_line", lambda *given: [w for w in usual(*given) if w != "-no-reboot"])
    files = [example / name for name in ("pointing.tar", "second.tar", "pointing.container")]
    out = run_in_guest(tmp_path, SCRIPT, files=files, profile="full", limit_s=1200)

    boots = []
    for stage, version in {"installed": 1, "crashed": 1, "replaced": 2, "rebooted": 2}.items():
        seen = (out / stage).read_text()
        # First the service's books, then the kernel's own word.
        assert "user name=payload allowance=20% reserved=20% left=0%" in seen
        assert seen.count("reservation user=payload cpu=1 ") == 1
        assert re.search(r"SCHED_DEADLINE.*\n.*\n.*: 200000/1000000/1000000\n", seen)
        assert "Cpus_allowed_list:\t1\n" in seen
        assert "Uid:\t2000\t" in seen
        before, after = map(int, re.findall(r"(?m)^voluntary_ctxt_switches:\s+(\d+)", seen))
        assert after - before > 100, "it is not running its jobs"
        assert f"program {checksums[version]}" in seen
        assert f"said pointing {version}" in seen
        boots += re.findall(r"(?m)^boot (.+)", seen)
    assert boots[0] == boots[2] != boots[3]
