"""rtcbench deploy"""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from rtcbench import durable
from rtcbench.cli.options import DiskOption, QuickImageOption, say
from rtcbench.deploy import units, update
from rtcbench.deploy.uplink import Answer, InRehearsal, OverLink, Uplink
from rtcbench.errors import EXIT_REJECTED, InputError, RunError
from rtcbench.targets.choose import choose_target
from rtcbench.targets.console import printable
from rtcbench.targets.qemu import QemuTarget
from rtcbench.targets.rehearsal import Rehearsal
from rtcbench.targets.remote import RemoteTarget


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="UNIT...", help="The whole set of Quadlet files, each beside its image."),
    ] = None,
    target: Annotated[
        str, typer.Option(help="ssh://root@host:port, a target file, or qemu for a rehearsal.")
    ] = "qemu",
    image: QuickImageOption = "quick",
    disk: DiskOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it, and say what would change.")] = False,
    status: Annotated[bool, typer.Option("--status", help="Show what runs, with what reservation.")] = False,
    rollback: Annotated[bool, typer.Option("--rollback", help="Go back to the set before.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Remove deployed units that are not named.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the update, for `rt-update apply`.")
    ] = None,
    base: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --out: leave out what this earlier update has.")
    ] = None,
    sign: Annotated[
        Path | None, typer.Option(exists=True, metavar="KEY", help="Sign it with this SSH key.")
    ] = None,
) -> None:
    if status + rollback + bool(paths or prune) != 1 or ((status or rollback) and (dry_run or out)):
        raise InputError("give units, or else --status or --rollback")
    if base and not out:
        raise InputError("--base goes with --out")
    if out and dry_run:
        raise InputError("--dry-run asks a target, and --out writes a file without one. Give one of the two")
    wanted = units.read_set(paths or ())
    if reasons := [*units.overloads(wanted)]:
        _end(Answer(EXIT_REJECTED, f"the set does not fit: {' '.join(reasons)}"))
    files = update.files_of(wanted, prune)
    if out:
        if out.exists():
            update.digests_in(out, "--out")  # so that nothing else is overwritten
        present = update.digests_in(base, "--base") if base else set()
        durable.replace(out, content := update.packed(files, present, sign))
        whole = f"{out}: {len(content):,} bytes, {'signed' if sign else 'not signed'}"
        _end(Answer(0, "\n".join([*update.described(wanted, files, present), whole])))
    with _uplink(target, image, disk) as uplink:
        if status or rollback:
            answer = uplink.order("status" if status else "rollback")
        elif dry_run:
            answer = uplink.order("check", update.packed(update.outline(files), (), sign))
            say(f"it would send {len(update.packed(files, uplink.present(), sign)):,} bytes")
        else:
            answer = uplink.order("apply", update.packed(files, uplink.present(), sign))
    _end(answer)


@contextlib.contextmanager
def _uplink(name: str, image: str, disk: Path | None) -> Iterator[Uplink]:
    target = choose_target(name, image, None, "full")
    try:
        if isinstance(target, QemuTarget):
            say("this is a rehearsal on the emulated board" + ", which forgets it afterwards" * (not disk))
            with tempfile.TemporaryDirectory(prefix="rtcbench-") as scratch:
                yield InRehearsal(Rehearsal(target, disk, Path(scratch), say), Path(scratch))
        elif isinstance(target, RemoteTarget) and name != "qemu" and not disk:
            with target.session(Path(), lambda _: None) as session:
                yield OverLink(session, say)
        else:
            raise InputError(
                "deploy takes a board's address or target file, or the quick image with any --disk"
            )
    except KeyboardInterrupt:
        raise RunError("interrupted. Giving the command again resumes it") from None


def _end(answer: Answer) -> None:
    (say if answer.status > EXIT_REJECTED else print)(printable(answer.output).rstrip())
    raise typer.Exit(answer.status)
