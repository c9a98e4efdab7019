"""A job in a folder of its own on the target, where it outlives any connection.

Folders travel as compressed archives, in blocks that shrink when the line is bad. While the job's output
arrives in time, nothing is sent.
"""

import contextlib
import hashlib
import io
import re
import secrets
import shlex
import shutil
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rtcbench import durable
from rtcbench.errors import RunError
from rtcbench.targets.base import Delivery
from rtcbench.targets.console import Console, Event
from rtcbench.targets.link import REFUSED, REPLY_LIMIT_S, CommandError, LinkDownError, Session, launch

_STOP_GRACE_S = 120
_SPARE_BYTES = 1 << 20
_SLOWEST_GZIP_KIB_PER_S = 100
_FAULTS = {
    "new": None,
    "running": None,
    "rebooted": "the target rebooted while the job ran",
    "gone": "the job died without leaving an exit status: it was killed, or the target's disk is full",
}
# Prints the first folder, on the way up from this one, that the rootless user cannot pass through.
_CLOSED_FOLDER = (
    '[ "$(id -u)" = 0 ] && id rt >/dev/null 2>&1 || exit 0; while [ "$PWD" != / ]; do '
    'case $(ls -ld .) in d????????[xt]*) cd ..;; *) echo "$PWD"; break;; esac; done'
)
_CATCH_UP_S = 90
_SETTLE_S = 0.5
_FIRST_SIGN_S = 30
# On a serial line, the first sign that the board has restarted or that our login has ended.
_LOGIN_PROMPT = re.compile(rb"login: ?$")
_SMALLEST_BYTES = 128
_FIRST_BYTES = 256 << 10
_GROW_AFTER = 3


@dataclass(frozen=True)
class State:
    """`fault` says why the job is not running, for the case that its output does not."""

    fault: str | None
    lines: int


class DetachedJob:
    """The host's side of job.sh."""

    def __init__(self, session: Session, folder: PurePosixPath) -> None:
        self.session = session
        self.folder = folder
        self._quoted = shlex.quote(str(folder))
        self._script = f"sh {self._quoted}/job.sh"

    def deliver(self, delivery: Delivery) -> None:
        """Make the folder, see that the results will fit, and fill it."""
        content = pack({"job.sh": Path(__file__).with_name("job.sh"), "work": delivery.inbox})
        try:
            report = self.session.run(f"umask 022; mkdir -p {self._quoted} && df -Pk {self._quoted}")
        except CommandError as error:
            raise RunError(
                f"{error}. Log in as root, or name a `folder` in the target file that this user can write to"
            ) from error
        free_bytes = 1024 * int(report.splitlines()[-1].split()[3])
        inbox_bytes = sum(path.stat().st_size for path in delivery.inbox.rglob("*"))
        # The results are there twice while they are fetched, the second time compressed.
        needed_bytes = delivery.output_bytes * 3 // 2 + inbox_bytes + len(content) + _SPARE_BYTES
        if needed_bytes > free_bytes:
            raise RunError(
                f"the job needs {needed_bytes / 1e6:,.0f} MB in {self.folder.parent} on the target, which "
                f"has {free_bytes / 1e6:,.0f} MB free. Ask for fewer samples, or name another `folder`"
            )
        if closed := self.session.run(f"cd -P {self._quoted}; {_CLOSED_FOLDER}").strip():
            raise RunError(
                f"user rt cannot pass through {closed} on the target, so its containers could not write "
                f"their results. Name another `folder`, or run there: chmod o+x {shlex.quote(closed)}"
            )
        upload(self.session, content, f"{self._quoted}/in.tgz")
        self.session.run(f"umask 022; cd {self._quoted} && tar -xzf in.tgz && sync")

    def follow(self, tag: str, seen: int) -> None:
        """Have the job's output sent, from the line after `seen`. The first call starts the job."""
        launch(self.session.link, f"exec {self._script} follow {tag} {seen}")

    def exists(self) -> bool:
        """Whether the job was ever started, and its folder is still there."""
        return bool(self.session.run(f"[ ! -s {self._quoted}/boot ] || echo yes"))

    def state(self) -> State:
        answer = self.session.run(f"if [ -s {self._quoted}/job.sh ]; then {self._script} state; fi").split()
        if not answer:
            return State(f"{self.folder} has gone from the target: it was removed, or lost in a reboot", 0)
        return State(_FAULTS[answer[-2]], int(answer[-1]))

    def stop(self) -> int:
        """End the job if it still runs, and return the KiB that it has written."""
        answer = self.session.run(f"{self._script} stop {_STOP_GRACE_S}", _STOP_GRACE_S + REPLY_LIMIT_S)
        return int(answer.split()[-2])

    def fetch(self, archive: Path) -> None:
        """Stop the job, and bring its out/ here as a verified archive."""
        limit_s = REPLY_LIMIT_S + self.stop() / _SLOWEST_GZIP_KIB_PER_S
        size_bytes, sha256, _ = self.session.run(f"{self._script} pack", limit_s).split()[-3:]
        download(self.session, f"{self._quoted}/out.tgz", int(size_bytes), sha256, archive)

    def remove(self) -> None:
        # The next thing that happens to the board may be that its power is cut.
        self.session.run(f"rm -rf {self._quoted} && sync")


def overheard(text: bytes) -> bytes:
    """Unchecked text, made fit for the console: a damaged copy of an event must not pass for one."""
    return text.replace(b"@rtcbench", b"rtcbench")


class Frames:
    """Picks the job's lines out of what arrives. One counts when it is next, and has come twice the same."""

    def __init__(self) -> None:
        self.seen = 0
        self._last: bytes | None = None
        self._copies: set[bytes] = set()
        self.restart()

    def restart(self) -> None:
        """Expect a new sender, so that one left over from a dead connection is ignored."""
        self.tag = f"~{secrets.token_hex(2)}~"
        self.missing = False
        self.partial = b""

    def take(self, data: bytes) -> bytes:
        """The job's new lines, and any others that the board printed."""
        *lines, self.partial = (self.partial + data).split(b"\n")
        return b"".join(self._line(line.rstrip(b"\r")) for line in lines)

    def _line(self, line: bytes) -> bytes:
        frame = re.search(rb"%s (\d{1,9}) (.*)" % self.tag.encode(), line, re.DOTALL)
        if not frame:
            self.missing |= self.tag.encode() + b" gone" in line or REFUSED in line
            return b"" if b"~ " in line or REFUSED in line or not line else overheard(line + b"\n")
        number, text = int(frame[1]), frame[2]
        if number == self.seen + 1 and text in self._copies:
            self.seen, self._last, self._copies, self.missing = number, text, set(), False
            return text + b"\n"
        if number == self.seen + 1:
            self._copies.add(text)
        # A spare copy of the last line, with its number damaged, is no reason to ask again.
        self.missing |= number > self.seen and text != self._last
        return b""


class Watch:
    """Silence means nothing until the stage's time limit. Only then is the target asked."""

    def __init__(self, job: DetachedJob, console: Console, announce: Callable[[str], None]) -> None:
        self._job = job
        self._console = console
        self._announce = announce
        self._frames = Frames()
        self._quiet_until = 0.0
        self._excused = False

    def until_exit(self) -> None:
        """Return when the job has reported its exit, or raise RunError with what became of it."""
        console, others = self._console, self._console.on_event

        def on_event(event: Event) -> None:
            self._note(event)
            others(event)

        console.on_event = on_event
        try:
            state = State(None, 0)
            while not self._listen(state):
                state = self._job.state()
                self._judge(state)
        finally:
            console.on_event = others

    def _note(self, event: Event) -> None:
        if "stage" in event:
            measuring = str(event["stage"]).startswith("measuring")
            quiet_s = event.get("quiet_s") or (event.get("limit_s", 0) if measuring else 0)
            self._quiet_until, self._excused = time.monotonic() + quiet_s, False

    def _judge(self, state: State) -> None:
        behind = state.lines > self._frames.seen
        if state.fault and not behind:
            raise RunError(state.fault)
        if self._overdue():
            if self._excused or not behind:
                raise RunError(
                    state.fault
                    or "the job hangs: the target answers, but the stage has outlived its time limit "
                    "(on a very slow target, set RTCBENCH_TIMEOUT_SCALE above 1)"
                )
            self._excused = True
            self._console.enter(self._console.stage, _CATCH_UP_S)

    def _listen(self, state: State) -> bool:
        """Pass the output on. True if the job has exited, and False if the target has to be asked."""
        try:
            self._frames.restart()
            self._job.follow(self._frames.tag, self._frames.seen)
            self._relay(state)
        except LinkDownError as error:
            self._job.session.drop()
            wait_s = max(0, self._quiet_until - time.monotonic())
            when = f" in {wait_s:.0f} s, so as not to disturb the measurement" if wait_s else ""
            self._announce(f"the link is down ({error}). The job goes on; reconnecting{when}")
            while time.monotonic() < self._quiet_until and not self._overdue():
                time.sleep(0.5)
        return self._console.exit_status is not None

    def _relay(self, state: State) -> None:
        frames, console, began = self._frames, self._console, time.monotonic()
        while console.exit_status is None and not (state.fault and frames.seen >= state.lines):
            data = self._job.session.link.read(_SETTLE_S)
            if text := frames.take(data):
                console.feed(text)
            if console.panicked and not data:
                raise RunError("the target's kernel panicked")
            owed = frames.seen < state.lines and time.monotonic() > began + _FIRST_SIGN_S
            if not data and (frames.missing or owed):
                return
            if self._overdue() or (not data and _LOGIN_PROMPT.search(frames.partial)):
                self._job.session.drop()
                return

    def _overdue(self) -> bool:
        with contextlib.suppress(RunError):
            self._console.check()
            return False
        return True


class _Blocks:
    """Block sizes are powers of two that divide the offset, which is all that POSIX dd can seek by."""

    def __init__(self, session: Session, most_bytes: int) -> None:
        self._session = session
        self._most_bytes = most_bytes
        self._bytes = min(most_bytes, _FIRST_BYTES)
        self._in_a_row = 0

    def move(self, offset: int, action: Callable[[int, int], bytes]) -> bytes:
        """Call `action` with a block size, and the number of the block at `offset`, until it works."""

        def attempt() -> bytes:
            size = min(self._bytes, offset & -offset or self._bytes)
            try:
                return action(size, offset // size)
            except RunError:
                self._bytes, self._in_a_row = max(_SMALLEST_BYTES, size // 2), 0
                raise

        block = self._session.persist(attempt)
        self._in_a_row += 1
        if self._in_a_row % _GROW_AFTER == 0:
            self._bytes = min(self._most_bytes, 2 * self._bytes)
        return block


def pack(members: dict[str, Path]) -> bytes:
    """An archive of files and folders that anybody on the target can read."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo:
        # A board without a clock battery lives in the past, where tar complains of every file.
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        member.mode = 0o755 if member.mode & 0o100 else 0o644
        return member

    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", format=tarfile.GNU_FORMAT, dereference=True) as archive:
        for name, path in members.items():
            archive.add(path, name, filter=plain)
    return content.getvalue()


def unpack(path: Path, folder: Path) -> None:
    """Take an archive's folders and plain files. A job's sockets and pipes mean nothing here."""
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise RunError(f"the target's archive has a file outside its folder: {member.name!r}")
            if member.isdir():
                (folder / name).mkdir(parents=True, exist_ok=True)
            elif (member.isfile() or member.islnk()) and (source := archive.extractfile(member)):
                with (folder / name).open("wb") as file:
                    shutil.copyfileobj(source, file)


def upload(session: Session, content: bytes, remote: str, there_bytes: int = 0) -> None:
    """Write `content` to the file `remote`, which is quoted for the shell, and may have its start."""
    blocks, offset = _Blocks(session, session.link.upload_bytes), there_bytes - there_bytes % _SMALLEST_BYTES

    def send(size: int, number: int) -> bytes:
        block = content[size * number : size * (number + 1)]
        session.request(f"dd of={remote} bs={size} seek={number}", block)
        return block

    while offset < len(content):
        offset += len(blocks.move(offset, send))
    if session.run(f"sha256sum <{remote}").split()[0] != hashlib.sha256(content).hexdigest():
        if there_bytes:  # a power cut has spoilt that start
            upload(session, content, remote)
            return
        raise RunError(f"{remote} on the target differs from what was sent, though every block arrived whole")


def download(session: Session, remote: str, size_bytes: int, sha256: str, path: Path) -> None:
    """Fetch the file `remote`. `path` appears only once it is verified, and an earlier try is continued."""
    blocks, draft = _Blocks(session, session.link.download_bytes), path.with_name(f"{sha256[:16]}.part")

    def fetch(size: int, number: int) -> bytes:
        return session.request(f"dd if={remote} bs={size} skip={number} count=1 2>/dev/null")

    with draft.open("a+b", buffering=0) as file:
        offset = file.truncate(file.tell() - file.tell() % _SMALLEST_BYTES)
        while offset < size_bytes and (block := blocks.move(offset, fetch)):
            offset += file.write(block)
    with draft.open("rb") as whole:
        found = hashlib.file_digest(whole, "sha256").hexdigest()
    if found != sha256:
        draft.unlink()
        raise RunError(f"the copy of {remote} does not have the checksum of the original")
    durable.flush(draft)
    draft.rename(path)
    durable.flush(path.parent)
