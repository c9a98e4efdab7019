"""Read the layer with BitBake's own parser and fetcher.

This BitBake is newer than scarthgap's, and no upstream layer is here: each inherited class is an empty
stand-in, and PATHS stands in for bitbake.conf. So this checks syntax and local files, and is not a build.
"""

import re
import subprocess
import sys
import types
from pathlib import Path

# The bitbake-setup wheel lacks BitBake's hash server, which the parser imports and never calls.
for _name in ("hashserv", "hashserv.client"):
    sys.modules.setdefault(_name, types.ModuleType(_name))

import bb.codeparser  # noqa: E402
import bb.data  # noqa: E402
import bb.fetch2  # noqa: E402
import bb.parse  # noqa: E402

REPOSITORY = Path(__file__).parents[3]
LAYER = REPOSITORY / "meta-rtcontainers"

PATHS = {
    "prefix": "/usr",
    "bindir": "/usr/bin",
    "datadir": "/usr/share",
    "includedir": "/usr/include",
    "libexecdir": "/usr/libexec",
    "localstatedir": "/var",
    "sysconfdir": "/etc",
    "systemd_system_unitdir": "/usr/lib/systemd/system",
    "systemd_user_unitdir": "/usr/lib/systemd/user",
    "THISDIR": "${@os.path.dirname(d.getVar('FILE'))}",
    "FILESEXTRAPATHS": "",
    "FILESPATH": "${FILESEXTRAPATHS}${THISDIR}/files",
    "B": "${S}",
    "D": "${WORKDIR}/image",
    "DEPLOYDIR": "${WORKDIR}/deployed",
    "DEPLOY_DIR_IMAGE": "${WORKDIR}/deploy",
    "IMAGE_ROOTFS": "${WORKDIR}/root",
    "DL_DIR": "${WORKDIR}/downloads",
    "BB_NO_NETWORK": "1",
    "OVERRIDES": "",
    "MACHINEOVERRIDES": "zynqmp:zynqmp-zcu102-sdt-full",
}


def metadata_files(layer):
    recipes = [path for suffix in ("bb", "bbappend", "bbclass", "inc") for path in layer.rglob(f"*.{suffix}")]
    return sorted([*recipes, *layer.glob("conf/**/*.conf")])


def parse(path, work, **variables):
    """The datastore of one file, with `work` as its WORKDIR."""
    stand_ins = work / "stand-ins"
    (stand_ins / "classes").mkdir(parents=True, exist_ok=True)
    (stand_ins / "conf/distro").mkdir(parents=True, exist_ok=True)
    (stand_ins / "conf/distro/poky.conf").touch()
    for name in " ".join(re.findall(r"(?m)^inherit(?:_defer)? (.*)", path.read_text())).split():
        (stand_ins / f"classes/{name}.bbclass").touch()

    layer = next(folder for folder in path.parents if folder.name == LAYER.name)
    data = bb.data.init()
    bb.parse.init_parser(data)
    given = {"BBPATH": f"{layer}:{stand_ins}", "WORKDIR": str(work), "PN": path.stem.split("_")[0]}
    for name, value in {**PATHS, **given, "__bbclasstype": "recipe", **variables}.items():
        data.setVar(name, value)
    # As an include, so that BitBake does not go on to plan tasks that the missing classes would define.
    (as_include := stand_ins / "append.inc").write_text(path.read_text())  # this parser knows no .bbappend
    bb.parse.handle(str(as_include if path.suffix == ".bbappend" else path), data, True)
    data.setVar("FILE", str(path))
    bb.data.expandKeys(data)
    return data


def recipe(name, work, layer=LAYER, **variables):
    (path,) = [path for path in layer.rglob("*.bb") if path.stem.split("_")[0] == name]
    return parse(path, work, **variables)


def local_sources(data):
    return [url for url in (data.getVar("SRC_URI") or "").split() if url.startswith("file://")]


def unpack(data):
    if urls := local_sources(data):
        bb.fetch2.Fetch(urls, data, cache=False).unpack(data.getVar("WORKDIR"))


def run(data, function, **environment):
    """Run one of the recipe's shell functions."""
    for name in ("D", "DEPLOYDIR"):
        Path(data.getVar(name)).mkdir(exist_ok=True)
    variables = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", **environment}
    subprocess.run(["sh", "-ec", data.getVar(function)], env=variables, check=True, capture_output=True)
