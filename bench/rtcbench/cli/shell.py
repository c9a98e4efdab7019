"""rtcbench shell"""

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from rtcbench.cli.options import ClockOption, DiskOption, QuickImageOption, say
from rtcbench.errors import InputError, RunError
from rtcbench.image.quick import Profile
from rtcbench.targets.card import emulated
from rtcbench.targets.rehearsal import Rehearsal


def command(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND]", help="A program and its arguments, or one line for a shell."),
    ] = None,
    image: QuickImageOption = "quick",
    profile: Annotated[Profile, typer.Option(help="fast has no user sessions, and boots sooner.")] = "full",
    clock: ClockOption = None,
    disk: DiskOption = None,
    copy: Annotated[
        list[Path] | None, typer.Option(exists=True, metavar="PATH", help="Put this in /root; repeatable.")
    ] = None,
    ssh: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start sshd, and write a target file that reaches it.")
    ] = None,
    u_boot: Annotated[
        bool, typer.Option("--u-boot", help="Boot the card through U-Boot, on QEMU's generic board.")
    ] = False,
) -> None:
    if ssh and ssh.exists():
        raise InputError(f"--ssh {ssh}: it exists, and is left as it is")
    target = emulated(image, profile, clock or ("virtual" if words and not ssh else "host"), u_boot)
    if target.profile != profile:
        raise InputError(f"--profile {profile}: a card boots as a board does")
    with tempfile.TemporaryDirectory(prefix="rtcbench-") as scratch:
        board = Rehearsal(target, disk, Path(scratch), say)
        try:
            if ssh:
                board.offer_ssh(ssh)
            if not words:
                raise typer.Exit(board.prompt(copy or ()))
            done = board.run(words[0] if len(words) == 1 else shlex.join(words), copy or ())
        except KeyboardInterrupt:
            raise RunError("interrupted") from None
        finally:
            if ssh:
                ssh.unlink(missing_ok=True)
    sys.stdout.buffer.write(done.stdout)
    sys.stderr.buffer.write(done.stderr)
    raise typer.Exit(done.returncode)
