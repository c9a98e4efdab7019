"""scripts/kernel-check.sh builds what the recipe configures, and an exported tuning fragment works on it."""

import gzip
import json
import os
import statistics
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from layer import metadata
from rtcbench.image.spec import load_spec
from rtcbench.resources import cache_dir
from support.cli import CHECKOUT, rtcbench
from support.experiments import column, csv_bytes, scenarios, write_experiment
from support.guest import run_in_guest
from support.programs import compile_subject
from support.runs import write_run
from support.tuning import cell
from tuning.test_export import UNIT, built

SCRIPT = CHECKOUT / "scripts/kernel-check.sh"
WORK = cache_dir() / "kernel-check"
SETTINGS = ("preempt-rt", "isolcpus", "nohz-full", "rcu-nocb-poll", "irq-affinity", "hrtick", "hugepages=4")
LOOK = f"""
cp /proc/config.gz out
journalctl -o cat -u {Path(UNIT).name} >out/journal
systemctl is-active {Path(UNIT).name} >out/state
cat /sys/devices/system/cpu/isolated /sys/devices/system/cpu/nohz_full /proc/sys/vm/nr_hugepages >>out/state
grep -ow HRTICK_DL /sys/kernel/debug/sched/features >>out/state
"""


def kernel_recipe(work, kernel):
    """The recipe, and its fragments, where RTCONTAINERS_KERNEL is `kernel`."""
    distro = metadata.parse(
        metadata.LAYER / "conf/distro/rtcontainers.conf", work, RTCONTAINERS_KERNEL=kernel
    )
    recipe = metadata.recipe("linux-evl", work, DISTRO_FEATURES=distro.getVar("DISTRO_FEATURES"))
    return recipe, [Path(url).name for url in metadata.local_sources(recipe) if url.endswith(".cfg")]


def configured(work, kernel):
    """What the recipe's do_configure makes of Debian's source, with stand-ins for the parts of poky."""
    recipe, fragments = kernel_recipe(work, kernel)
    metadata.unpack(recipe)
    for name, value in {"S": WORK / "linux", "B": work / "build"}.items():
        recipe.setVar(name, str(value))
    recipe.setVar("do_configure", "oe_runmake -C ${S} O=${B} olddefconfig\n", parsing=True)
    with mock.patch.dict(metadata.bb.utils.get_context(), find_cfgs=lambda _: fragments):
        script = 'oe_runmake() { make -s "$@"; }\n' + recipe.getVar("do_configure")
    cross = os.environ | {"ARCH": "arm64", "CROSS_COMPILE": "aarch64-linux-gnu-"}
    subprocess.run(["sh", "-ec", script], cwd=work, env=cross, check=True, stdout=subprocess.DEVNULL)
    return (work / "build/.config").read_bytes()


def test_the_script_takes_the_fragments_that_bitbake_would(tmp_path):
    _, fragments = kernel_recipe(tmp_path, "preempt-rt")
    assert "preempt-rt.cfg" in fragments
    assert subprocess.check_output([SCRIPT, "list"], text=True).split() == fragments


@pytest.mark.long
def test_the_recipe_configures_what_is_built_and_that_keeps_its_defences(tmp_path):
    subprocess.run([SCRIPT, "config"], check=True)
    config = configured(tmp_path, "preempt-rt")
    assert config == (WORK / "config/preempt-rt.config").read_bytes()
    cortex_a53 = [f"ARM64_ERRATUM_{number}" for number in (819472, 824069, 826319, 827319, 843419, 845719)]
    hardening = ["CPU_MITIGATIONS", "STACKPROTECTOR_STRONG", "RANDOMIZE_BASE", "STRICT_KERNEL_RWX"]
    assert {f"CONFIG_{name}=y" for name in (*cortex_a53, *hardening)} <= set(config.decode().splitlines())


@pytest.mark.boot
@pytest.mark.long
def test_an_exported_fragment_gives_a_kernel_and_files_that_boot_tuned(tmp_path):
    subprocess.run([SCRIPT, "build"], check=True)
    run = write_run(
        tmp_path / "run", [cell("untuned", {}), cell("tuned", dict.fromkeys(SETTINGS, "applied"))]
    )
    rtcbench("export", run, "--out", tmp_path / "tuned.yml")
    variables, root = built(tmp_path / "tuned.yml", tmp_path)
    # The job waits for the service, and so starts it too.
    (late := root / "etc/systemd/system/rtcbench-job.service.d/late.conf").parent.mkdir(parents=True)
    late.write_text(f"[Unit]\nWants={Path(UNIT).name}\nAfter={Path(UNIT).name}\n")
    tuned = {"overlay": root, "append": variables["RTCONTAINERS_CMDLINE_EXTRA"]}
    spec = load_spec(str(WORK / "image.yaml")).model_copy(update=tuned)
    out = run_in_guest(tmp_path, LOOK, spec=spec, profile="full")
    print((out / "journal").read_text())
    assert (out / "state").read_text().split() == ["active", "1", "1", "4", "HRTICK_DL"]
    booted = gzip.decompress((out / "config.gz").read_bytes())
    assert booted == configured(tmp_path / "kernel", variables["RTCONTAINERS_KERNEL"])


def planted(folder):
    """The shipped kernel with fifty no-ops in hrtimer_wakeup. Kbuild prefers a source in its own folder."""
    subprocess.run(["cp", "-a", WORK / "build", build := folder / "build"], check=True)
    source = (WORK / "linux/kernel/time/hrtimer.c").read_text()
    before, mark, after = source.partition("\tt->task = NULL;\n\tif (task)")
    assert "hrtimer_wakeup(" in before[-300:]
    (build / "kernel/time/hrtimer.c").write_text(
        f'{before}asm volatile(".rept 50; nop; .endr");{mark}{after}'
    )
    (build / "kernel/time/hrtimer.o").unlink()
    (build / "kernel/time/.hrtimer.o.cmd").unlink()
    options = ["ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-", "KCFLAGS=-g0", "-j2", "Image"]
    subprocess.run(["make", "-s", "-C", WORK / "linux", f"O={build}", *options], check=True)
    (folder / "planted.yaml").write_text("kernel: build/arch/arm64/boot/Image")
    return "planted.yaml"


@pytest.mark.boot
@pytest.mark.long
def test_fifty_planted_instructions_are_found_in_their_function(tmp_path):
    subprocess.run([SCRIPT, "build"], check=True)
    kernels = {"shipped": {"image": str(WORK / "image.yaml")}, "planted": {"image": planted(tmp_path)}}
    scenario = {"rootless": {"instances": [{"mode": "rootless"}], "sweep": {"kernel": kernels}}}
    for name, explain in (("run", True), ("plain", False)):
        experiment = write_experiment(tmp_path, scenario, explain=explain, task={"iterations": 1000})
        rtcbench("run", experiment, "--out", tmp_path / name)
    assert csv_bytes(tmp_path / "run") == csv_bytes(tmp_path / "plain")
    cells = [f"rootless/kernel={name}" for name in kernels]
    found = json.loads(rtcbench("compare", *(f"{tmp_path}/run:{cell}" for cell in cells), "--json").stdout)
    first = found["functions"][0]
    before, after = (
        statistics.median(column(tmp_path / "run" / cell / "1/rootless-1.csv", "wakeup_ns")) for cell in cells
    )
    print(first, before, after)
    assert first["name"] == "hrtimer_wakeup"
    assert first["b"] - first["a"] == pytest.approx(50, abs=2)
    assert after - before == pytest.approx(50, abs=16)  # the timer's step
    assert not [each for each in found["differences"] if each["key"].startswith("config.")]


@pytest.mark.boot
@pytest.mark.long
def test_two_containers_with_two_priorities_each_get_their_groups_budgets(tmp_path):
    """Both want more than they may have. The neighbour's slow thread never sleeps."""
    subprocess.run([SCRIPT, "group-budgets"], check=True)
    compile_subject(tmp_path / "rates", source="rates.c", flags=["-DTIMED"])
    program = {"file": "rates", "command": [1_000_000], "measure": "header"}
    spinner = {"program": {"file": "rates", "command": [10**9]}, "cpus": [1]}
    scenario = {
        "group_budgets": {"period": "100ms", "instances": "30ms", "neighbours": "50ms"},
        "instances": [{"name": "app", "mode": "rootless", "program": program}],
        "loads": [spinner],
    }
    experiment = write_experiment(tmp_path, {"groups": scenario}, task={"duration": "4s"})
    rtcbench("run", experiment, "--image", WORK / "group-budgets.yaml", "--out", tmp_path / "run")
    found = scenarios(tmp_path / "run")["groups"]
    said = [
        [*map(int, line.split())] for line in (tmp_path / "run/groups/files/app.log").read_text().splitlines()
    ]
    inside = [each for each in said if 0 <= each[1] - found["opened_ns"] <= 4.1e9]
    own = (inside[-1][0] - inside[0][0]) / (inside[-1][1] - inside[0][1])
    print(shares := [own, found["loads"][0]["cpu_share"]])
    assert shares == pytest.approx([0.3, 0.5], rel=0.05)
