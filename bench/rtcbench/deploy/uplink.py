"""Have a target's rt-update do something, over its link or in a boot of the emulated board."""

import hashlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from rtcbench.errors import InputError, RunError
from rtcbench.targets.detached import upload
from rtcbench.targets.link import CommandError, Session
from rtcbench.targets.rehearsal import Rehearsal

_INCOMING = "/var/lib/rt-update/incoming"
_LIMIT_S = 3600


class Answer(NamedTuple):
    """rt-update's exit status, and all that it printed."""

    status: int
    output: str


class Uplink(Protocol):
    def present(self) -> set[str]:
        """The digests that need not be sent."""

    def order(self, verb: str, update: bytes | None = None) -> Answer: ...


class OverLink:
    """SSH, a serial line or labgrid."""

    def __init__(self, session: Session, say: Callable[[str], None]) -> None:
        self._session, self._say = session, say
        session.connect(0)
        try:
            self._present = set(session.run("rt-update has", _LIMIT_S).split())
        except CommandError as error:
            raise InputError(f"deploying needs root, and a target that has rt-update: {error}") from error

    def present(self) -> set[str]:
        return self._present

    def order(self, verb: str, update: bytes | None = None) -> Answer:
        """If the link drops, the work goes on, and asking again only fetches its answer."""
        file = self._send(update, f"{_INCOMING}/{verb}") if update else ""
        log = f"/run/rt-update/answer-{secrets.token_hex(4)}"
        once = f'[ -e {log} ] || {{ trap "" HUP; rt-update {verb} {file} >{log} 2>&1; echo " $?" >>{log}; }}'
        said = self._session.run(f"flock -o /run/rt-update sh -c '{once}'; cat {log}", _LIMIT_S)
        self._session.run(f"rm -f {log} {file}")
        output, _, status = said.rstrip().rpartition(" ")
        if not status.isdigit():
            raise RunError(
                f"rt-update was killed on the target. See `rtcbench deploy --status`. It said: {said}"
            )
        return Answer(int(status), output)

    def _send(self, update: bytes, folder: str) -> str:
        file = f"{folder}/{hashlib.sha256(update).hexdigest()[:16]}"
        others = f'for each in {folder}/*; do [ "$each" = {file} ] || rm -f "$each"; done'
        begun = f"umask 077; mkdir -p {folder} && {others}; touch {file} && wc -c <{file}"
        there = int(self._session.run(begun))
        self._say(f"sending {len(update):,} bytes" + f", of which the target has {there:,}" * bool(there))
        upload(self._session, update, file, there)
        return file


class InRehearsal:
    """Each order is a boot."""

    def __init__(self, board: Rehearsal, scratch: Path) -> None:
        self._board, self._file = board, scratch / "update"

    def present(self) -> set[str]:
        return set()

    def order(self, verb: str, update: bytes | None = None) -> Answer:
        self._file.write_bytes(update or b"")
        command = f"rt-update {verb} {self._file.name if update else ''} 2>&1"
        done = self._board.run(command, [self._file])
        return Answer(done.returncode, done.stdout.decode(errors="replace"))
