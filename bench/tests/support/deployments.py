"""Units to deploy, each beside an image of rt-loop."""

import shutil

from rtcbench.image import monitor
from support.cli import rtcbench
from support.programs import pack

RESERVED = """Volume=/run/rt-admit:/run/rt-admit:ro
Volume=/usr/bin/rt-admit:/usr/bin/rt-admit:ro
Entrypoint=/usr/bin/rt-admit
Exec=--period 1ms --budget {budget} --cpu 1 -- /rt-loop {arguments}"""
# Fixed addresses let QEMU reuse the code that it has translated, which halves a boot.
QUICKER = "append: norandmaps nokaslr"


def unit(folder, name="loop", version=1, update="handover", tenant="payload", lines="", **options):
    """Its image has a layer with the program, and one with the file /version."""
    folder.mkdir(parents=True, exist_ok=True)
    for layer in ("program", "version"):
        (folder / f"{name}-{layer}").mkdir()
    shutil.copy(monitor.installed(cross=True) / "usr/bin/rt-loop", folder / f"{name}-program")
    (folder / f"{name}-version/version").write_text(f"{version}\n")
    layers = [folder / f"{name}-{layer}" for layer in ("program", "version")]
    pack(layers, folder / f"{name}.tar", "--config.entrypoint=/rt-loop")
    reserved = RESERVED.format(**{"budget": "200us", "arguments": "--state 4096"} | options)
    (path := folder / f"{name}.container").write_text(
        f"[Container]\nImage=localhost/{name}\nNetwork=none\nLogDriver=journald\n{lines}\n"
        f"{reserved if options.get('budget', True) else ''}\n[Service]\nRestart=always\nRestartSec=1\n"
        f"[X-RtContainers]\nTenant={tenant}\nUpdate={update}\nProbation=300ms\n"
    )
    return path


def update_file(path, *arguments):
    rtcbench("deploy", *arguments, "--out", path)
    return path
