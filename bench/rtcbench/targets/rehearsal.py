"""The emulated board with no experiment: for one command, or at a prompt."""

import itertools
import json
import os
import socket
import subprocess
import tarfile
from collections.abc import Callable, Sequence
from pathlib import Path

from rtcbench import durable, tools
from rtcbench.errors import InputError, RunError
from rtcbench.targets import qemu
from rtcbench.targets.base import Delivery
from rtcbench.targets.console import Console, Event

_OUTPUT_BYTES = 64 << 20
_MOST_COPIED_BYTES = 512 << 20
_MOST_RESETS = 12
_LIMIT_S = 24 * 3600
_OPENING = "export HOME=/root; card=$PWD; mkdir -p $HOME; cd $HOME; tar -xf $card/files.tar --no-same-owner\n"
# The key that the board is known by, and the one that it lets in, come on the card.
_SSHD = """systemctl --quiet stop ssh 2>/dev/null; modprobe -q macb; udevadm settle 2>/dev/null
lan=$(ls /sys/class/net | grep -m 1 ^e)
busybox ip link set lo up; busybox ip link set $lan up; busybox ip address add 10.0.2.15/24 dev $lan
install -d -m 0700 /run/sshd /root; install -m 0600 -t /run/sshd $card/host $card/user.pub
/usr/sbin/sshd -h /run/sshd/host -o UsePAM=no -o AuthorizedKeysFile=/run/sshd/user.pub
"""


class Rehearsal:
    """`disk` is a card that persists, in place of one that is forgotten. `scratch` is ours to fill."""

    def __init__(
        self, target: qemu.QemuTarget, disk: Path | None, scratch: Path, announce: Callable[[str], None]
    ) -> None:
        self._target, self._scratch, self._announce = target, scratch, announce
        self._keys: list[Path] = []
        self._boots = 0
        target.load(announce)
        if disk:
            target.use_disk(disk)

    def offer_ssh(self, target_file: Path) -> None:
        """On this machine's loopback, with new keys. The target file serves until the board is off."""
        if self._target.facts.clock == "virtual":
            raise InputError("--ssh: the virtual clock would run ahead of the link, so give --clock host")
        if "openssh-server" not in self._target.image.packages:
            raise InputError("--ssh: the card has no sshd. Give `rtcbench image` an --ssh-key")
        host, user, known = (self._scratch / name for name in ("host", "user", "known_hosts"))
        for key in (host, user):
            tools.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        known.write_text(f"[127.0.0.1]:* {host.with_suffix('.pub').read_text()}")
        self._keys = [host, user.with_suffix(".pub")]
        self._target.network = self._target.nic()
        self._target.network += ["-netdev", f"user,id=lan,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"]
        ssh = {
            "host": "127.0.0.1",
            "user": "root",
            "port": port,
            "identity": str(user),
            "known_hosts": str(known),
        }
        durable.replace(target_file, json.dumps({"emulated": True, "ssh": ssh}, indent=1).encode())

    def run(
        self, command: str, files: Sequence[Path] = (), on_event: Callable[[Event], None] = lambda _: None
    ) -> subprocess.CompletedProcess[bytes]:
        """Boot, and run a shell's command as root beside copies of `files`."""
        stage = json.dumps({"stage": "running the command", "limit_s": _LIMIT_S})
        script = f"echo '@rtcbench {stage}'\nsh $card/command </dev/null >$card/out/1 2>$card/out/2\n"
        delivery = self._delivery(f"{script}echo $? >$card/out/status; sync\n", files)
        (delivery.inbox / "command").write_bytes(os.fsencode(command))
        resets = itertools.count()

        def listen(event: Event) -> None:
            if event.get("event") == "reset" and (number := next(resets)):
                if number > _MOST_RESETS:
                    raise console.failure(f"the board was reset {_MOST_RESETS} times, and does not come up")
                self._announce("the board was reset")
            on_event(event)

        console = Console(self._scratch / "console.log", listen)
        self._target.execute(delivery, console)
        self._target.collect(delivery)
        status, output, errors = ((delivery.outbox / name).read_bytes() for name in ("status", "1", "2"))
        if not status:
            raise RunError(f"the command printed more than the limit of {_OUTPUT_BYTES >> 20} MiB")
        return subprocess.CompletedProcess(command, int(status), output, errors)

    def prompt(self, files: Sequence[Path]) -> int:
        """Boot to root's shell on this terminal. The board is switched off when that ends."""
        script = "TERM=vt220 setsid --ctty --wait bash -i <>/dev/ttyPS0 >&0 2>&0; sync; busybox poweroff -f\n"
        delivery = self._delivery(script, files)
        self._announce("`exit` switches it off")
        serial = ["-chardev", "stdio,id=terminal,signal=off", "-serial", "chardev:terminal"]
        command = tools.tied_to_us(*self._target.command(delivery, serial))
        return subprocess.run(command, env=tools.environment(qemu.QEMU_ENVIRONMENT)).returncode

    def _delivery(self, script: str, files: Sequence[Path]) -> Delivery:
        self._boots += 1
        delivery = Delivery(self._scratch / f"boot-{self._boots}", output_bytes=_OUTPUT_BYTES)
        delivery.inbox.mkdir(parents=True)
        if (
            sum(each.lstat().st_size for path in files for each in (path, *path.rglob("*")))
            > _MOST_COPIED_BYTES
        ):
            raise InputError(f"--copy: the files are larger than the limit of {_MOST_COPIED_BYTES >> 20} MiB")
        with tarfile.open(delivery.inbox / "files.tar", "w") as archive:
            for path in files:
                archive.add(path.resolve(), path.absolute().name)
        for key in self._keys:
            (delivery.inbox / key.name).symlink_to(key)
        (delivery.inbox / "start").write_text(_OPENING + _SSHD * bool(self._keys) + script)
        self._announce("booting the emulated board, which takes a minute or two")
        return delivery
