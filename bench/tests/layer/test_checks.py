"""The layer passes each check, and a planted fault of each kind fails it."""

import shutil

import pytest

from layer import checks
from layer.metadata import LAYER, REPOSITORY

CHECKS = [
    checks.syntax,
    checks.lint,
    checks.kas_files,
    checks.sources,
    checks.licences,
    checks.installed_paths,
]

pytestmark = pytest.mark.filterwarnings("ignore:PLY")

FAULTS = [
    (checks.syntax, "libevl_*.bb", 'valgrind"', "valgrind", "unparsed line"),
    (checks.syntax, "layer.conf", "BBFILES +=", "BBFILES + =", "unparsed line"),
    (checks.syntax, "*_login.bbclass", "    if keys:", "    if keys", "expected ':'"),
    (checks.syntax, "*_login.bbclass", "    done\n", "", "rtcontainers_login.bbclass"),
    (checks.syntax, "libevl_*.bb", "DEPENDS =", "DEPENDS_append =", "libevl_"),
    (checks.syntax, "rt-monitor_*.bb", "bb.utils.filter", "bb.utils.filtre", "filtre"),
    (checks.lint, "libevl_*.bb", "EXTRA_OEMESON", "EXTRA_OEMESSON", "oelint.vars.mispell"),
    (checks.kas_files, "debug.yml", "local_conf_header", "local_conf_headers", "debug.yml"),
    (checks.kas_files, "upstream.yml", "commit: e3ce", "branch: e3ce", "poky is not pinned"),
    (checks.kas_files, "preempt-rt.yml", "_KERNEL =", "_KERNAL =", "no setting RTCONTAINERS_KERNAL"),
    (checks.kas_files, "qemu.yml", '"xilinx"', "xilinx", "unparsed line"),
    (checks.kas_files, "debug.yml", "  debug: |", "  ci: |", "hides another"),
    (checks.sources, "linux-evl_*.bb", "preempt-rt.cfg", "preempt.cfg", "file://preempt.cfg does not exist"),
    (checks.licences, "LICENSE", "MIT", "M.I.T.", "the licence's checksum is"),
    (checks.licences, "rt-monitor-oci_*.bb", "md5=0835", "md5=1835", "not OpenEmbedded's MIT"),
    (checks.installed_paths, "rt-monitor-container.bb", 'TAG = "rt-monitor"', 'TAG = "1"', "cannot stat"),
    (
        checks.installed_paths,
        "*-evl-cdi.service",
        "/evl-cdi",
        "/cdi",
        "install /usr/libexec/rtcontainers/cdi",
    ),
    (checks.installed_paths, "rt-monitor-oci_*.bb", "ln -s ../", "ln -s ", "default.target.wants"),
]


@pytest.fixture
def top(tmp_path):
    """A copy of what the layer reads."""
    top = tmp_path / "top"
    for folder in (LAYER.name, "kas", "bench/target", "bench/rtcbench"):
        shutil.copytree(REPOSITORY / folder, top / folder, symlinks=True)
    shutil.copy(REPOSITORY / "LICENSE", top)
    return top


@pytest.mark.parametrize("check", CHECKS)
def test_the_layer_passes(check, top, tmp_path):
    assert list(check(top, tmp_path / "work")) == []


@pytest.mark.parametrize(("check", "pattern", "right", "wrong", "message"), FAULTS)
def test_a_planted_fault_is_named(check, pattern, right, wrong, message, top, tmp_path):
    (path,) = top.rglob(pattern)
    assert right in path.read_text()
    path.write_text(path.read_text().replace(right, wrong))
    assert message in next(check(top, tmp_path / "work"), "no fault was found")
