"""Flight cards and their bundles, each with a version in the system and the same in its application."""

import json
import subprocess

from rtcbench.targets.card import emulated
from rtcbench.targets.rehearsal import Rehearsal
from support.cli import rtcbench
from support.deployments import QUICKER, unit

# The slot, the system's version, each loop's version and reservation, and whether the data is whole.
LOOK = """
found="$(sed 's/.*rauc.slot=\\(.\\).*/\\1/' /proc/cmdline) system $(cat /usr/share/version)"
for pid in $(busybox pidof rt-loop); do
    found="$found, loop $(cat /proc/$pid/root/version) $(chrt -p $pid | grep -Eo '[0-9]+/[0-9/]+')"
done
[ -e /var/sum ] || {
    head -c 4M /dev/urandom >/var/payload; sha256sum /var/payload >/var/sum; sync; found="$found, new"
}
sha256sum --status -c /var/sum && found="$found, data whole"
"""


def running(slot, version):
    return f"{slot} system {version}, loop {version} 200000/1000000/1000000, data whole"


def keys(folder, name="ground"):
    """The options that trust a new certificate, and those that sign with it."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return ["--keyring", certificate], ["--keyring", certificate, "--sign", key]


def system(out, version, options, arguments="--state 4096", append="", **more):
    folder = out.with_suffix(".source")
    (folder / "files/usr/share").mkdir(parents=True)
    (folder / "files/usr/share/version").write_text(f"{version}\n")
    unit(folder, version=version, update="restart", arguments=arguments)
    content = {"overlay": "files", "applications": ["loop.container"], **more}
    content["append"] = f"{QUICKER.removeprefix('append: ')} {append}"
    (folder / "image.yaml").write_text(json.dumps(content))
    rtcbench("image", "--flight", "--image", folder / "image.yaml", "--out", out, *options)
    return out


def power_on(scratch, card, disk, script, files=(), listen=lambda _: None):
    """Through U-Boot. What the script printed, and the console."""
    scratch.mkdir()
    try:
        board = Rehearsal(emulated(str(card), "full", "virtual", u_boot=True), disk, scratch, print)
        return board.run(script, files, listen).stdout.decode(), (scratch / "console.log").read_text(
            "latin-1"
        )
    finally:
        for large in [*scratch.glob("boot-*/card.img"), *scratch.glob("boot-*/in/files.tar")]:
            large.unlink()
