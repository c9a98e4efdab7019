"""This machine as the target. rt-monitor is built for it and sent along with the job."""

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rtcbench import durable, tools
from rtcbench.image import monitor
from rtcbench.targets.base import Delivery, Facts, Target
from rtcbench.targets.console import Console, follow

# On disk, and within reach of the rootless user, which a run folder in someone's home may not be.
_SCRATCH = Path("/var/tmp")
_OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class LocalTarget(Target):
    def __init__(self) -> None:
        self.facts = Facts(
            name="local",
            cpus=frozenset(os.sched_getaffinity(0)),
            backends=("posix",),
            disk_bytes=shutil.disk_usage(_SCRATCH).free,
        )

    def prepare(self, announce: Callable[[str], None]) -> dict[str, Any]:
        self._monitor = monitor.build(cross=False)
        return {"packages": monitor.compiler_version(cross=False)}

    def execute(self, delivery: Delivery, console: Console) -> None:
        work = Path(tempfile.mkdtemp(prefix="rtcbench-", dir=_SCRATCH))
        (delivery.folder / "work").symlink_to(work)
        shutil.copytree(delivery.inbox, work, dirs_exist_ok=True)
        for program in (self._monitor, self._monitor.with_name("rt-handover")):
            shutil.copy(program, work)
        architecture = _OCI_ARCHITECTURES.get(platform.machine(), platform.machine())
        (work / "rt-monitor-oci.tar").write_bytes(monitor.oci_archive(self._monitor, architecture))
        (work / "out").mkdir()
        for folder in (work, work / "out"):
            folder.chmod(0o755)
        # The job's `python3` is the one that runs rtcbench: the system's may be too old.
        path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
        command = ["setpriv", "--pdeathsig", "TERM", "sh", "./start"]
        with tools.spawn(command, cwd=work, env=path, grace_s=120) as job:
            follow(job, console)
        console.exit_status = job.returncode
        console.check_exit()

    def collect(self, delivery: Delivery) -> None:
        """The job's folder goes once a verified copy of its results is in the delivery's."""
        kept, draft = delivery.folder / "kept", delivery.folder / "kept.new"
        if (work := (delivery.folder / "work").resolve()).parent == _SCRATCH.resolve() and work.is_dir():
            if (work / "out").is_dir() and not kept.exists():
                channels = shutil.ignore_patterns("socket", "busy")
                shutil.copytree(
                    work / "out", draft, ignore=channels, copy_function=durable.copy, dirs_exist_ok=True
                )
                draft.rename(kept)
                durable.flush(delivery.folder)
            shutil.rmtree(work)
        if kept.exists():
            shutil.copytree(kept, delivery.outbox)
