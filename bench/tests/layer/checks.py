"""Each check takes a copy of the repository and a scratch folder, and yields the faults that it finds."""

import ast
import hashlib
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

from kas.includehandler import IncludeHandler
from kas.kasusererror import KasUserError
from kas.repos import Repo

from layer import metadata
from layer.metadata import bb

KERNELS = ("evl", "")  # the values of DISTRO_FEATURES that the recipes tell apart
COMMON_MIT = "file://${COMMON_LICENSE_DIR}/MIT;md5=0835ade698e0bcf8506ecda2f7b4f302"


def _recipes(top, work):
    for path, features in itertools.product(sorted(top.rglob("*.bb")), KERNELS):
        yield path, metadata.parse(path, work / f"{path.stem}-{features}", DISTRO_FEATURES=features)


def syntax(top, work):
    for path in metadata.metadata_files(top / metadata.LAYER.name):
        try:
            data = metadata.parse(path, work)
            for name in list(data):
                _check_value(data, name)
        except Exception as error:  # noqa: BLE001 - BitBake's errors share no narrower base
            yield f"{path.name}: {error}"


def _check_value(data, name):
    text = data.getVar(name, expand=False)
    if not isinstance(text, str):
        return
    if data.getVarFlag(name, "python"):
        # BitBake has given an anonymous function its heading already.
        ast.parse(text if name.startswith("__anon") else f"def function(d):\n{text}")
    elif data.getVarFlag(name, "func") or name.startswith("do_"):
        shell = re.sub(r"\$\{@.*\}", "expanded", text)
        bb.codeparser.ShellParser(name, bb.codeparser.logger).parse_shell(shell)
    else:
        data.getVar(name)


def lint(top, work):
    layer = top / metadata.LAYER.name
    command = [sys.executable, "-m", "oelint_adv", "--jobs=1", *metadata.metadata_files(layer)]
    # The layer's .oelint.cfg, found from there, also keeps the linter off the network.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OELINT")}
    result = subprocess.run(command, cwd=layer, env=environment, capture_output=True, text=True)
    if result.returncode:
        yield result.stdout + result.stderr


def _load_kas(top, files):
    # kas would ask git for the top of the repository, several times for each combination.
    with mock.patch.object(Repo, "get_root_path", return_value=str(top)):
        return IncludeHandler([str(file) for file in files], use_lock=False).get_config()[0]


def kas_files(top, work):
    base, upstream = top / "kas/zcu102.yml", top / "kas/upstream.yml"
    fragments = sorted(set(top.glob("kas/*.yml")) - {base, upstream})
    try:
        everything = _load_kas(top, [base, *fragments])
        yield from _kas_repositories(top, everything)
        yield from _kas_settings(top, work, everything)
        _load_kas(top, [upstream])
        for count in (1, 2):
            for chosen in itertools.combinations(fragments, count):
                # kas merges by key, so two fragments with one key would lose a setting.
                if len(_load_kas(top, [base, *chosen]).get("local_conf_header", ())) != count:
                    yield f"one of {[file.name for file in chosen]} hides another"
    except KasUserError as error:
        yield str(error)


def _kas_repositories(top, config):
    for name, repository in config["repos"].items():
        if "url" not in repository:
            missing = [
                layer for layer in repository["layers"] if not (top / layer / "conf/layer.conf").exists()
            ]
            yield from (f"{name}: no layer {layer}" for layer in missing)
        elif not re.fullmatch("[0-9a-f]{40}", repository.get("commit", "")):
            yield f"{name} is not pinned to a commit"


def _kas_settings(top, work, config):
    layer = top / metadata.LAYER.name
    if not (layer / f"conf/distro/{config['distro']}.conf").exists():
        yield f"no distro {config['distro']}"
    if not any(layer.rglob(f"{config['target']}.bb")):
        yield f"no recipe {config['target']}"
    settings = "".join(config["local_conf_header"].values())
    local_conf = work / layer.name / "local.conf"
    local_conf.parent.mkdir(parents=True)
    local_conf.write_text(settings)
    try:
        metadata.parse(local_conf, work)
    except bb.parse.ParseError as error:
        yield str(error)
    known = "".join(path.read_text() for path in metadata.metadata_files(layer))
    for name in re.findall(r"\b(?:RTCONTAINERS|LINUX_EVL)_\w+", f"{settings} {list(config['env'])}"):
        if not re.search(rf"(?m)^{name} \?", known):
            yield f"the layer has no setting {name}"


def sources(top, work):
    for path, data in _recipes(top, work):
        for url in metadata.local_sources(data):
            try:
                bb.fetch2.Fetch([url], data, cache=False).download()
            except bb.fetch2.BBFetchException:
                yield f"{path.name}: {url} does not exist"


def licences(top, work):
    for path, data in _recipes(top, work):
        for entry in (data.getVar("LIC_FILES_CHKSUM") or "").split():
            if "${COMMON_LICENSE_DIR}" in entry:
                if entry != COMMON_MIT:
                    yield f"{path.name}: {entry} is not OpenEmbedded's MIT text"
            elif "git://" not in data.getVar("SRC_URI"):
                metadata.unpack(data)
                name, wanted = re.fullmatch("file://(.*);md5=(.*)", entry).groups()
                found = hashlib.md5(Path(data.getVar("S"), name).read_bytes()).hexdigest()
                if found != wanted:
                    yield f"{path.name}: the licence's checksum is {found}"


def install(top, work):
    """Run do_install of the two recipes that ship only local files, and return their datastores."""
    layer = top / metadata.LAYER.name
    container = metadata.recipe("rt-monitor-container", work / "container", layer)
    installed = [
        metadata.recipe(name, work / name, layer) for name in ("rtcontainers-config", "rt-monitor-oci")
    ]
    for data in installed:
        # A stand-in for the archive, under the name that image-oci.bbclass gives it.
        archive = Path(data.getVar("DEPLOY_DIR_IMAGE"), container.expand("${PN}-${OCI_IMAGE_TAG}-oci.tar"))
        archive.parent.mkdir()
        archive.touch()
        metadata.unpack(data)
        metadata.run(data, "do_install")
    return installed


def installed_paths(top, work):
    try:
        installed = install(top, work)
    except subprocess.CalledProcessError as error:
        yield error.stderr.decode()
        return
    for data in installed:
        root, name = Path(data.getVar("D")), data.getVar("PN")
        units = (data.getVar(f"SYSTEMD_SERVICE:{name}") or "").split()
        wanted = [
            *data.getVar(f"FILES:{name}").split(),
            *(f"/usr/lib/systemd/system/{unit}" for unit in units),
        ]
        for file in root.rglob("*"):
            if file.is_symlink():
                wanted.append(str(file.relative_to(root)))
            elif file.is_file():
                wanted += re.findall(r"/usr/\w+/rtcontainers/[\w.-]*\w", file.read_text())
        # An application's own package brings this.
        wanted = [path for path in wanted if not path.endswith("/applications")]
        yield from (
            f"{name} does not install {path}" for path in wanted if not (root / path.lstrip("/")).exists()
        )
    wks = metadata.recipe("rtcontainers-image", work, top / metadata.LAYER.name).getVar("WKS_FILES")
    if not (top / metadata.LAYER.name / "wic" / wks).exists():
        yield f"no {wks}"
