"""Measure what a container costs a real-time program. docs/api.md lists the names offered here."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtcbench.api import Comparison, Run, compare, load, run
    from rtcbench.errors import InputError, RtcbenchError, RunError
    from rtcbench.gate.checks import Outcome, Verdict

__all__ = [
    "Comparison",
    "InputError",
    "Outcome",
    "RtcbenchError",
    "Run",
    "RunError",
    "Verdict",
    "compare",
    "load",
    "run",
]

# Each is imported when first used: this file travels with the agent, which has only the standard library.
_HOMES = {
    "api": ("Comparison", "Run", "compare", "load", "run"),
    "errors": ("InputError", "RtcbenchError", "RunError"),
    "gate.checks": ("Outcome", "Verdict"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"rtcbench.{module}"), name)
        raise AttributeError(f"module 'rtcbench' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
