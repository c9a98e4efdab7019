"""The command line: the only layer that prints. Each command is the function `command` in its module."""

import importlib
import io
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

import typer

from rtcbench.errors import EXIT_BAD_INPUT, RtcbenchError

COMMANDS = {
    "run": "Run an experiment on a target, write its run folder and print the results.",
    "inspect": "Find a program's threads, and write an experiment and a task set to start from.",
    "merge": "Copy the shards of a run into one folder, which can be gated, resumed or kept as a baseline.",
    "summary": "Print the percentiles, the missed deadlines and the overhead against bare.",
    "compare": "Say which of two results is faster, by how much, and what differs between them.",
    "trend": "Follow each figure over many runs, and say where it stepped.",
    "report": "Write the verdict, the overhead and the plots as one page that opens offline.",
    "gate": "Fail if a run breaks its limits, or is slower than its baseline.",
    "verify": "Check every file of a run against its record, and that the run is complete.",
    "evidence": "Put a run with its experiment, verdict, plan and report in one sealed file, for a review.",
    "doctor": "Check what this machine and a target need for a run, and say how to fix what is lacking.",
    "plan": "Say whether a task set meets its deadlines, and on which cores. Exits 1 if it does not.",
    "bound": "Bound how many of each task's memory requests the other cores can disturb.",
    "export": "Write the settings that were in force in a run as a kas fragment, for the image to ship.",
    "deploy": "Install or update a set of Quadlet units on a target, whole or not at all.",
    "shell": "Boot the emulated board to a prompt, or run one command there.",
    "image": "Write a card image for a ZCU102, for the bench or for flight, or a flight system's update.",
    "flash": "Write an image to an SD card, and read it back.",
    "header": "Print rtcbench.h, which times a program of your own, or rt-handover.h, which updates it.",
    "pack": "Pack a static executable as an image to deploy: the one that an experiment's `file` measures.",
    "schema": "Print the JSON Schema of a kind of input file, for an editor to complete keys and mark typos.",
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version  # Slow to import.

        print(f"rtcbench {version('rtcbench')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _app(chosen: str | None) -> typer.Typer:
    """Only the chosen command is imported, which keeps the data libraries out of the others' start-up."""
    app = typer.Typer(
        help="Measure what a container costs a real-time program.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,  # Rich shows a flag as if it took a value
        pretty_exceptions_enable=False,
    )
    for name, text in COMMANDS.items():
        function = importlib.import_module(f"rtcbench.cli.{name}").command if name == chosen else lambda: None
        app.command(name, help=text)(function)
    return app


def _guard(arguments: list[str]) -> AbstractContextManager[None]:
    """The gate must leave no earlier verdict behind, even if its command line cannot be parsed."""
    if not any(word.startswith("--junit") for word in arguments) or arguments[0] in set(COMMANDS) - {"gate"}:
        return nullcontext()
    from rtcbench.cli.gate import no_stale_junit

    return no_stale_junit(arguments)


def main() -> None:
    """Run the command in sys.argv and exit with the documented status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # the tables have µ and ≥, and not every locale does
    # Either signal lets a command clean up, also in a background job, which starts with SIGINT ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    chosen = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    try:
        with _guard(sys.argv[1:]):
            _app(chosen)(prog_name="rtcbench")
    except RtcbenchError as error:
        print(f"rtcbench: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"rtcbench: {error}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
