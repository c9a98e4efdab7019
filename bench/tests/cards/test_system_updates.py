"""Bundles, through the real U-Boot and RAUC. `make flight-check` runs this."""

import itertools
import os
import random
import re
import signal
import struct
import subprocess
import threading
import time

import pytest

from rtcbench.errors import RunError
from support.flight import LOOK, keys, power_on, running, system

pytestmark = [pytest.mark.boot, pytest.mark.long]

# An Image whose only instructions wait for an interrupt, with all of them masked.
HANGS = struct.pack("<IIQQQ24x4sI", 0x14000010, 0, 0, 1 << 21, 0xA, b"ARMd", 0)
HANGS += struct.pack("<II", 0xD503207F, 0x17FFFFFF)
STATE = "dd if=/dev/rtcontainers/card skip=2048 count=1 iflag=direct status=none | head -c 3"
REFUSED = f"""
head -c -100000 good.raucb >cut.raucb
signature=$(tail -c 8 good.raucb | od -An -tu8 --endian=big)
head -c -$((signature + 8)) good.raucb >unsigned.raucb
for bad in cut unsigned stranger; do
    rauc install $bad.raucb >log 2>&1; echo "$bad $? $({STATE})"; tail -n 2 log >&2; rm $bad.raucb
done
touch /usr/file 2>/dev/null || echo "read-only"
command -v python3 stress-ng sshd login rt-monitor || echo "no tools"
journalctl -b -o cat | grep -o "Using hardware watchdog '[a-z0-9A-Z]*"
"""


def test_a_good_bundle_boots_and_bad_ones_are_refused_or_left(tmp_path):
    trust, sign = keys(tmp_path)
    card = system(tmp_path / "card.img", 1, trust)
    (tmp_path / "hangs").write_bytes(HANGS)
    boots = itertools.count()

    def boot(bundle=None, script="", files=()):
        script = f'{LOOK}echo "$found"\n{script}'
        script += f"rauc install {bundle.name} >&2; echo installed $?; rm {bundle.name}" if bundle else ""
        folder, files = tmp_path / f"boot-{next(boots)}", [*filter(None, [bundle]), *files]
        said, console = power_on(folder, card, tmp_path / "disk", script, files)
        print(said, slots := "".join(re.findall("booting slot (.)", console)), flush=True)
        return said.splitlines(), slots, console

    stranger = system(tmp_path / "stranger.raucb", 2, keys(tmp_path, "stranger")[1])
    said, slots, _ = boot(system(tmp_path / "good.raucb", 2, sign), REFUSED, [stranger])
    assert (said[0].replace(", new", ""), slots) == (running("A", 1), "A")
    assert said[1:4] == ["cut 1 A33", "unsigned 1 A33", "stranger 1 A33"]
    assert said[4:] == ["read-only", "no tools", "Using hardware watchdog 'i6300ESB", "installed 0"]

    goes_on = [running("B", 2), "installed 0"]
    assert boot(system(tmp_path / "panics.raucb", 3, sign, append="init=/none"))[:2] == (goes_on, "B")
    said, slots, console = boot(system(tmp_path / "hangs.raucb", 4, sign, kernel=str(tmp_path / "hangs")))
    assert (said, slots, console.count("Kernel panic - ")) == (goes_on, "AAAB", 3)
    said, slots, console = boot()
    assert (said, slots, console.count("Kernel panic - ")) == (goes_on[:1], "AAAB", 0)


def test_a_system_whose_application_never_starts_is_left_and_the_journal_says_why(tmp_path):
    trust, sign = keys(tmp_path)
    card, disk = system(tmp_path / "card.img", 1, trust), tmp_path / "disk"
    bundle = system(tmp_path / "idle.raucb", 2, sign, arguments="--no-such-option")
    power_on(tmp_path / "first", card, disk, f"{LOOK}rauc install {bundle.name}", [bundle])
    ask = 'echo "$found"; journalctl -o cat | grep -c "do not run in slot B"'
    said, console = power_on(tmp_path / "second", card, disk, LOOK + ask)
    assert said.splitlines() == [running("A", 1), "3"]
    assert re.findall("booting slot (.)", console) == [*"BBBA"]


KILLS = 20
INSTALL_S = 20  # on the guest's clock. It takes 14, so some kills fall before the reboot that follows
CUT = """
tell() {{ echo "@rtcbench {{\\"event\\": \\"$1\\", \\"said\\": \\"$2\\"}}" >/dev/ttyPS0; }}
tell running "$found"
case $found in *'system 1'*) next=2 ;; *) next=1 ;; esac
sync
[ {after_s} = 0 ] || {{ sleep {after_s}; tell cut $next; }} &
began=$(cut -d ' ' -f 1 /proc/uptime)
rauc install v$next.raucb
tell installed "$? $began $(cut -d ' ' -f 1 /proc/uptime)"
[ {after_s} != 0 ] || systemctl reboot
sleep 999
"""


def killed(scratch, card, disk, files, after_s, of_boot):
    """After so long in the installation, or else at that fraction of the boot that follows it."""
    told, began, timers = {}, time.monotonic(), []

    def kill():
        own = ["pgrep", "-P", str(os.getpid()), "-f", str(disk)]
        os.kill(int(subprocess.check_output(own)), signal.SIGKILL)

    def listen(event):
        kind = event.get("event")
        if kind == "cut" or (kind == "running" and kind in told):
            kill()
        elif kind == "reset" and "installed" in told and not timers:
            timers.append(threading.Timer(of_boot * told["boot_s"], kill))
            timers[0].start()
        elif "said" in event:
            told.setdefault("boot_s", round(time.monotonic() - began))
            told[kind] = event["said"]

    with pytest.raises(RunError, match="killed by SIGKILL"):
        power_on(scratch, card, disk, LOOK + CUT.format(after_s=after_s), files, listen)
    for timer in timers:
        timer.cancel()
    return told


@pytest.mark.parametrize("seed", [0, 1])
def test_after_each_kill_one_whole_system_runs_its_application(tmp_path, seed):
    trust, sign = keys(tmp_path)
    card, disk = system(tmp_path / "card.img", 1, trust), tmp_path / "disk"
    bundles = [system(tmp_path / f"v{version}.raucb", version, sign) for version in (1, 2)]
    chance, found = random.Random(seed), []
    moments = [(round((n + chance.random()) * INSTALL_S / 6, 3), 0) for n in range(6)]
    moments += [(0, round((n + chance.random()) / 4, 3)) for n in range(KILLS // 2 - len(moments))]
    chance.shuffle(moments)
    for number, moment in enumerate(moments):
        found.append(killed(tmp_path / f"boot-{number}", card, disk, bundles * (not number), *moment))
        print(seed, number, moment, found[-1], flush=True)
    found[0]["running"] = found[0]["running"].replace(", new", "")
    found.append({"running": power_on(tmp_path / "last", card, disk, LOOK + 'printf %s "$found"')[0]})
    changes = set()
    for before, after in itertools.pairwise(found):
        new = running("B", 2) if before["running"] == running("A", 1) else running("A", 1)
        assert before.get("installed", "0").startswith("0")
        assert after["running"] in ([new] if "installed" in before else [before["running"], new])
        changes.add(after["running"] == new)
    assert changes == {False, True}, "the kills did not fall on both sides of the change"
