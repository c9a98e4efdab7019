"""Build a user's program, and pack it with umoci: none of rtcbench's own code."""

import subprocess

from support.cli import CHECKOUT

INCLUDE = CHECKOUT / "bench/target/include"
SOURCES = CHECKOUT / "bench/tests/program"


def compile_subject(output, compiler="aarch64-linux-gnu-gcc", source="subject.c", include=INCLUDE, flags=()):
    output.parent.mkdir(parents=True, exist_ok=True)
    options = ["-O2", "-static", "-pthread", "-D_GNU_SOURCE", f"-I{include}", *flags]
    subprocess.run([compiler, *options, "-o", output, SOURCES / source], check=True)
    return output


def pack(root, archive, *settings, tag="subject"):
    """Add an image of the folder `root`, or a layer for each of a list. `settings` are for `umoci config`."""
    layout = archive.with_suffix(".layout")
    image = ["--image", f"{layout}:{tag}"]
    commands = [] if layout.exists() else [["init", "--layout", layout]]
    commands += [["new", *image]]
    commands += [
        ["insert", "--rootless", *image, each, "/"] for each in (root if isinstance(root, list) else [root])
    ]
    commands += [
        ["config", *image, "--os=linux", "--architecture=arm64", *settings],
        ["gc", "--layout", layout],
    ]
    for command in commands:
        subprocess.run(["umoci", *command], check=True)
    subprocess.run(["tar", "-C", layout, "-cf", archive, "."], check=True)
    return archive


def subject_archive(folder, name="subject.tar", *settings):
    if not (folder / "root").exists():
        compile_subject(folder / "root/subject")
    return pack(folder / "root", folder / name, "--config.entrypoint=/subject", *settings)
