"""QEMU is killed during deployments and updates, on a card that persists. `make power-check` runs this."""

import itertools
import os
import random
import signal
import subprocess

import pytest

from rtcbench.errors import RunError
from rtcbench.image.spec import ImageSpec
from rtcbench.targets.qemu import QemuTarget
from rtcbench.targets.rehearsal import Rehearsal
from support.cli import rtcbench
from support.deployments import QUICKER, unit, update_file

CUTS = 25  # on each of two cards
# Each boot says what runs, by the kernel's word too, and then begins to deploy what does not.
SCRIPT = """
tell() {{ echo "@rtcbench {{\\"event\\": \\"$1\\", \\"said\\": \\"$2\\"}}" >/dev/ttyPS0; }}
rt-update status >/dev/null
found="status $?"
for pid in $(pgrep -x rt-loop); do
    found="$found, version $(cat /proc/$pid/root/version) $(chrt -p $pid | grep -Eo '[0-9]+/[0-9/]+')"
done
tell running "$found"
tell repaired "$(journalctl -b -o cat -u rt-update | grep -c rebuilding)"
case $found in *'version 1'*) next=v2 ;; *) next=v1 ;; esac
(sleep {after_s}; tell cut $next) &
began=$(cut -d ' ' -f 1 /proc/uptime)
[ {after_s} != 0 ] || sleep 999
rt-update apply $next >/dev/null
tell applied "$? $began $(cut -d ' ' -f 1 /proc/uptime)"
sleep 999
"""
WHOLE = [f"status 0, version {n} 200000/1000000/1000000" for n in (1, 2)]


def boot(folder, card, updates, after_s):
    """What it told, up to the cut."""
    told = {}

    def listen(event):
        told[event.get("event", "stage")] = event.get("said")
        if event.get("event") == "cut":
            own = ["pgrep", "-P", str(os.getpid()), "-f", str(card)]
            os.kill(int(subprocess.check_output(own)), signal.SIGKILL)

    folder.mkdir()
    target = QemuTarget(ImageSpec(append=QUICKER.removeprefix("append: ")), "full", "virtual")
    with pytest.raises(RunError, match="killed by SIGKILL"):
        Rehearsal(target, card, folder, lambda _: None).run(SCRIPT.format(after_s=after_s), updates, listen)
    for each in folder.glob("boot-*/card.img"):
        each.unlink()
    return told


def cuts(folder, updates, seed):
    """The first moments rise through a first deployment, and the others fall anywhere in an update."""
    chance = random.Random(seed)
    rising = [round((n + chance.random()) * FIRST_S / 6, 3) for n in range(6)]
    moments = [*rising, *(round(chance.uniform(0.01, UPDATE_S), 3) for _ in range(CUTS - len(rising))), 0]
    for number, after_s in enumerate(moments):
        told = boot(folder / f"{seed}-{number}", folder / f"card-{seed}", updates, after_s)
        print(seed, number, after_s, told, flush=True)
        yield told


# A little more than each takes, on the guest's clock.
FIRST_S, UPDATE_S = 5.4, 4.4


@pytest.mark.boot
@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1])
def test_after_each_cut_one_whole_version_runs_with_its_reservation(tmp_path, seed):
    updates = [update_file(tmp_path / f"v{n}", unit(tmp_path / f"unit{n}", version=n)) for n in (1, 2)]
    outcomes = set()
    for before, after in itertools.pairwise(cuts(tmp_path, updates, seed)):
        new = WHOLE[before["cut"] == "v2"]
        assert after["running"] in ([new] if "applied" in before else [before["running"], new])
        assert before.get("applied", "0").startswith("0")
        outcomes.add((before["running"] == "status 0", after["running"] == new))
    assert len(outcomes) == 4, "the cuts did not fall on both sides, in a deployment and in an update"


# The files of the newest layer are emptied, as a cut leaves them, at the moment when Podman has listed it.
LOSE_A_LAYER = """
rt-update apply v1 >/dev/null
layers=/var/lib/tenants/payload/.local/share/containers/storage
before=$(ls -d $layers/overlay/*/diff/version)
rt-update apply v2 >/dev/null &
until new=$(ls -d $layers/overlay/*/diff/version | grep -vx $before) &&
    ! grep -q incomplete $layers/overlay-layers/layers.json; do sleep 0.002; done
pkill -STOP -x rt-update; pkill -STOP -x podman
: >$new; sync; ls /var/lib/rt-update/loading
"""


@pytest.mark.boot
@pytest.mark.long
def test_a_layer_that_a_cut_has_emptied_does_not_bar_the_update(tmp_path):
    for n in (1, 2):
        update_file(tmp_path / f"v{n}", unit(tmp_path / f"unit{n}", version=n))
    (tmp_path / "image.yaml").write_text(QUICKER)
    shell = ["shell", "--image", "image.yaml", "--disk", "card", "--copy", "v1", "--copy", "v2", "--"]
    assert rtcbench(*shell, LOSE_A_LAYER, cwd=tmp_path).stdout == "payload\n"
    ask = "rt-update apply v2 >&2; echo $?; cat /proc/$(pgrep -x rt-loop)/root/version"
    assert rtcbench(*shell, ask, cwd=tmp_path).stdout.split() == ["0", "2"]
