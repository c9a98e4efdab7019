"""rtcbench image"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from rtcbench.cli.options import say
from rtcbench.errors import InputError, RunError
from rtcbench.image import card, sbom
from rtcbench.image.spec import load_spec
from rtcbench.image.system import Choices


def _file(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(exists=True, dir_okay=False, metavar="FILE", help=text)
    return option


def command(
    out: Annotated[Path, typer.Option(metavar="CARD", help="The card image, or with --sign the bundle.")],
    image: Annotated[str, typer.Option(help="quick, or an image file.")] = "quick",
    flight: Annotated[bool, typer.Option("--flight", help="Two read-only roots, and no tools.")] = False,
    with_tools: Annotated[
        bool, typer.Option("--with-tools", help="With --flight: add what an experiment needs.")
    ] = False,
    boot: Annotated[Path | None, _file("The board's boot firmware, BOOT.BIN.")] = None,
    ssh_key: Annotated[Path | None, _file("Public keys that may log in over SSH.")] = None,
    autologin: Annotated[bool, typer.Option("--autologin", help="Root's shell on the serial line.")] = False,
    keyring: Annotated[Path | None, _file("With --flight: certificates whose bundles it installs.")] = None,
    sign: Annotated[Path | None, _file("Write a bundle, signed by the first certificate's key.")] = None,
) -> None:
    if not flight and (with_tools or keyring or sign):
        raise InputError("--with-tools, --keyring and --sign go with --flight")
    if flight and autologin:
        raise InputError("--autologin: a flight image has no open login. Give --ssh-key")
    if bool(sign) != (out.suffix == ".raucb") or (sign and (boot or not keyring)):
        raise InputError(
            "a bundle needs --sign, --keyring and an --out that ends in .raucb, and has no --boot"
        )
    if not out.parent.is_dir():
        raise InputError(f"--out {out}: there is no folder {out.parent}")
    if out.exists() and not (out.is_file() and sbom.beside(out).exists()):
        raise InputError(
            f"--out {out}: it exists, and this command did not write it. `rtcbench flash` writes to a device"
        )
    choices = Choices(load_spec(image), flight, with_tools, boot, ssh_key, autologin, keyring)
    try:
        if sign:
            card.write_bundle(choices, sign, out, say)
        else:
            card.write_card(choices, out, say)
    except KeyboardInterrupt:
        raise RunError("interrupted") from None
    for lack in _lacks(choices, bundle=bool(sign)):
        say(f"warning: {lack}")
    print(f"{out}: {out.stat().st_size / 2**20:,.0f} MiB\n{sbom.beside(out)}: its bill of materials")


def _lacks(choices: Choices, bundle: bool) -> Iterator[str]:
    if not (choices.boot or bundle):
        yield (
            "the card has no boot firmware, so a board cannot start from it. Give --boot BOOT.BIN, "
            "from AMD's prebuilt images for the ZCU102 or from a kas build: see docs/cards.md"
        )
    if not (choices.flight or choices.ssh_key or choices.autologin):
        yield "on a board, nobody can log in. Give --ssh-key or --autologin"
    if choices.flight and not choices.keyring:
        yield "it trusts no certificate, so it will install no system update. Give --keyring"
    if choices.flight and not choices.has_watchdog:
        yield (
            "its kernel has no driver for the ZynqMP's watchdog, so nothing resets a kernel that hangs. "
            "Give --image with the kernel of `make kernel-check`: see docs/flight.md"
        )
