"""The agent's side of group budgets. A plain folder is cgroup v1's double; tests/kernel has the real one."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from layer import metadata
from rtcbench.agent.job import ScenarioError
from rtcbench.agent.settings import budgets

BUDGETS = {
    "period_us": 10_000,
    "runtimes_us": {"instances": 1000, "neighbours": 8500},
    "measured": ["victim"],
}


@pytest.mark.parametrize(
    ("mount", "lack"),
    [
        ("cgroup2 {} cgroup2 rw 0 0", "does not have the cpu controller on cgroup v1"),
        ("cgroup {} cgroup rw,cpuset 0 0", "does not have the cpu controller on cgroup v1"),
        ("cgroup {} cgroup rw,cpu,cpuacct 0 0", "lacks CONFIG_RT_GROUP_SCHED"),
    ],
)
def test_a_target_without_them_is_told_what_it_lacks(tmp_path, mount, lack):
    (tmp_path / "mounts").write_text(mount.format(tmp_path))
    with pytest.raises(ScenarioError, match=f"kas/group-budgets.yml, but .*{lack}"):
        budgets.controller(tmp_path / "mounts")


def test_each_process_joins_its_group_and_the_groups_are_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(budgets, "controller", lambda: tmp_path)
    monkeypatch.setattr(Path, "rmdir", shutil.rmtree)  # a cgroup's files go with it
    with (
        subprocess.Popen("cat", stdin=subprocess.PIPE) as victim,
        subprocess.Popen("cat", stdin=subprocess.PIPE) as other,
        budgets.applied(BUDGETS) as groups,
    ):
        groups.fill({"victim": victim.pid}, [other.pid])
        for role, runtime_us, member in (("instances", 1000, victim), ("neighbours", 8500, other)):
            assert {
                path.name: int(path.read_text()) for path in (tmp_path / f"rtcbench-{role}").iterdir()
            } == {
                "cpu.rt_period_us": 10_000,
                "cpu.rt_runtime_us": runtime_us,
                "cgroup.procs": member.pid,
            }
    assert list(tmp_path.glob("rtcbench-*")) == []


def test_the_kas_fragment_boots_with_cgroup_v1(tmp_path):
    fragment = (metadata.LAYER.parent / "kas/group-budgets.yml").read_text()
    settings = dict(re.findall(r'(RTCONTAINERS_\w+)\S* = "(.*)"', fragment))
    script = metadata.recipe("rtcontainers-boot-script", tmp_path, **settings)
    metadata.unpack(script)
    metadata.run(script, "do_compile")
    given = Path(script.getVar("B"), "rtcontainers.cmd").read_text().split("'")[1].split()
    shipped = (metadata.LAYER / "files/cmdline").read_text().split()
    assert set(given) ^ set(shipped) == {"cgroup_no_v1=all", "rtcontainers.group_budgets"}
