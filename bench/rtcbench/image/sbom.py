"""A card's bill of materials, in CycloneDX's JSON."""

import hashlib
import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from rtcbench.image import debian

PATH = "usr/share/rtcontainers/sbom.cdx.json"


def beside(image: Path) -> Path:
    """Where a card or a bundle has its copy."""
    return image.with_name(f"{image.name}.cdx.json")


def write(root: Path, packages: dict[str, str], compilers: dict[str, str], files: Sequence[Path]) -> None:
    """`files` are those in `root` that are not as a package has them."""
    components: list[dict[str, Any]] = [
        {
            "type": "library",
            "name": name,
            "version": number,
            "purl": f"pkg:deb/debian/{quote(name)}@{quote(number, safe=':~')}?distro={debian.SUITE}",
        }
        for name, number in packages.items()
    ]
    components += [
        {
            "type": "file",
            "name": f"/{path.relative_to(root)}",
            "hashes": [{"alg": "SHA-256", "content": hashlib.sha256(path.read_bytes()).hexdigest()}],
        }
        for path in files
    ]
    used = [{"type": "application", "name": name, "version": number} for name, number in compilers.items()]
    system = {"type": "operating-system", "name": "rtcontainers", "version": version("rtcbench")}
    document = {"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1}
    document |= {"metadata": {"component": system, "tools": {"components": used}}, "components": components}
    (root / PATH).write_text(json.dumps(document, indent=1) + "\n")


def versions(content: bytes) -> dict[str, str]:
    """The packages and the compiler, as a run records them."""
    document = json.loads(content)
    listed = [*document["components"], *document["metadata"]["tools"]["components"]]
    return {each["name"]: each["version"] for each in listed if "version" in each}
