"""The target that --target, --image and --clock name, and the target file that can describe it."""

import functools
import os
import re
import subprocess
import tempfile
import termios
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from rtcbench import tools, userfile
from rtcbench.errors import InputError, RunError
from rtcbench.image.quick import Profile
from rtcbench.runfolder.model import Clock
from rtcbench.targets import qemuboot, ssh
from rtcbench.targets.amd import AmdQemuTarget
from rtcbench.targets.base import Facts, Target
from rtcbench.targets.card import emulated
from rtcbench.targets.console import printable, timeout_scale
from rtcbench.targets.lab import Choices, Lab
from rtcbench.targets.link import Link
from rtcbench.targets.local import LocalTarget
from rtcbench.targets.remote import RemoteTarget, Settings
from rtcbench.targets.serial import Account, Manners, SerialLink, open_command, open_device
from rtcbench.targets.ssh import Address, SshLink
from rtcbench.units import DurationNs
from rtcbench.userfile import ANY_CASE

_POWER_LIMIT_S = 120


def choose_target(
    target: str, image: str = "quick", clock: Clock | None = None, profile: Profile = "fast"
) -> Target:
    """Checks its arguments, and touches no target."""
    if target == "qemu" and not qemuboot.is_deployment(image):
        return emulated(image, profile, clock or "virtual")
    if clock == "virtual":
        raise InputError("--clock virtual: only the quick image under --target qemu has a virtual clock")
    if target == "qemu":
        return AmdQemuTarget(qemuboot.load_deployment(Path(image)))
    if target.lower().startswith("ssh://"):
        address = ssh.parse_url(target)
        chosen: Target = RemoteTarget(Facts(name=target), lambda _: ssh.SshLink(address), Settings())
    elif target == "local":
        chosen = LocalTarget()
    elif Path(target).is_char_device():
        raise InputError(
            f"--target {target}: a serial port goes in a target file, as `serial: {{device: ...}}`"
        )
    elif Path(target).is_file() or target.endswith((".yaml", ".yml")):
        chosen = load_target(Path(target))
    else:
        raise InputError(f"--target {target}: expected qemu, local, ssh://user@host:port or a target file")
    if image != "quick":
        raise InputError(f"--image: target {target} runs whatever is installed on it")
    return chosen


def _regular_expression(text: str) -> str:
    try:
        re.compile(f"(?:{text})")
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error.msg}") from error
    return text


def _baud(rate: int) -> int:
    if rate < 9600 or not hasattr(termios, f"B{rate}"):
        raise ValueError(f"{rate} is not a standard rate of 9600 or more, such as 115200")
    return rate


def _remote_folder(text: str) -> str:
    if not text.startswith("/"):
        raise ValueError(f"{text!r} must be an absolute path on the target")
    return text


Text = Annotated[str, Field(pattern=r"^[^\x00]+$")]
Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
Prompt = Annotated[Line, AfterValidator(_regular_expression)]


class SshSection(userfile.UserModel):
    host: Line
    """The board's name or address."""
    user: Line | None = None
    """Who logs in. By default, as ~/.ssh/config says."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Its SSH port."""
    identity: Line | None = None
    """The file of a private key."""
    known_hosts: Line | None = None
    """The file of known host keys."""


class SerialSection(userfile.UserModel):
    device: Line | None = None
    """The port, which is used at 8N1 without flow control."""
    command: Text | None = None
    """In place of a device: a shell command that connects to the console."""
    baud: Annotated[int, AfterValidator(_baud)] = 115200
    """The line's rate."""
    bytes_per_s: Annotated[int, Field(ge=100)] | None = None
    """The pace of what is sent. By default, a twentieth of the rate."""
    user: Line = Account.user
    """Who logs in, unless a shell is there already."""
    password_env: Line | None = None
    """The name of the environment variable that holds the password."""
    prompt: Prompt = Account.prompt
    """A regular expression for the end of the shell's prompt."""
    login_prompt: Prompt = Account.login_prompt
    """The same for the prompt to log in."""
    silence_kernel: bool = True
    """Whether to run `dmesg -n 1`, which needs root."""

    @model_validator(mode="after")
    def _one_wire(self) -> Self:
        if (self.device is None) == (self.command is None):
            raise ValueError("give either device or command")
        return self


class LabgridSection(userfile.UserModel):
    environment: Line
    """The lab's own YAML file."""
    target: Line = "main"
    """The target in that file."""
    via: Annotated[Literal["console", "ssh"], ANY_CASE] = "console"
    """Whether to use its console driver or its network service."""
    state: Line = "shell"
    """The strategy's state to which each repetition goes."""
    known_hosts: Line | None = None
    """The file of known host keys."""
    silence_kernel: bool = True
    """Whether to run `dmesg -n 1`, which needs root."""


class TargetFile(userfile.UserModel):
    name: Line | None = None
    """The target's name in the run folder. By default, the file's."""
    ssh: SshSection | None = None
    """Reach it over SSH."""
    serial: SerialSection | None = None
    """Reach it over a serial console."""
    labgrid: LabgridSection | None = None
    """Reach it through labgrid."""
    power: Text | None = None
    """A shell command that switches the board off and on again."""
    folder: Annotated[Line, AfterValidator(_remote_folder)] = str(Settings.folder)
    """Where jobs go on the board. It should be on a disk."""
    emulated: bool = False
    """Whether to label every figure as emulated."""
    boot_timeout: DurationNs = int(Settings.boot_s * 1e9)
    """The time allowed from power-on to a shell."""
    reconnect_timeout: DurationNs = int(Settings.reconnect_s * 1e9)
    """How long to keep trying when the link is down."""

    @model_validator(mode="after")
    def _one_link(self) -> Self:
        if sum(section is not None for section in (self.ssh, self.serial, self.labgrid)) != 1:
            raise ValueError("give exactly one of ssh, serial and labgrid")
        if self.labgrid and self.power:
            raise ValueError("power: with labgrid, the power driver or strategy of the lab's file does this")
        return self


@dataclass(frozen=True)
class Power:
    """The user's shell command that switches a board off and on again. Called, it runs in `folder`."""

    command: str
    folder: Path

    def __call__(self) -> None:
        limit_s = _POWER_LIMIT_S * timeout_scale()
        # A file, since a pipe would stay open in any daemon that the command starts.
        with tempfile.NamedTemporaryFile() as output:
            command = ["sh", "-c", 'exec sh -c "$0" >"$1" 2>&1', self.command, output.name]
            with tools.spawn(command, cwd=self.folder) as process:
                try:
                    status = process.wait(limit_s)
                except subprocess.TimeoutExpired:
                    raise RunError(f"the power command had not ended after {limit_s:.0f} s") from None
            if status:
                said = " ".join(printable(output.read().decode(errors="replace")).splitlines()[-3:])
                raise RunError(
                    f"the power command {tools.describe_end(status)}: {said or 'it printed nothing'}"
                )


def load_target(path: Path) -> RemoteTarget:
    """The target that a file describes. Its paths and commands start from the file's own folder."""
    content = userfile.read_mapping(path)
    if "targets" in content:
        raise InputError(
            f"{path} is labgrid's. Give a target file that says: labgrid: {{environment: {path.name}}}"
        )
    file = userfile.validate(TargetFile, content, str(path))
    power = Power(file.power, path.absolute().parent) if file.power else None
    make_link: Callable[[], Link]
    reboots = power is not None
    if file.labgrid:
        lab = _lab(file.labgrid, path)
        make_link, reboots = lab.link, lab.reboots
    elif file.serial:
        make_link = _serial(file.serial, path, power)
    else:
        assert file.ssh
        identity = _existing(path, "ssh.identity", file.ssh.identity)
        known_hosts = _existing(path, "ssh.known_hosts", file.ssh.known_hosts)
        address = Address(file.ssh.host, file.ssh.user, file.ssh.port, identity, known_hosts)
        make_link = functools.partial(SshLink, address, power)
    return RemoteTarget(
        Facts(name=file.name or path.stem, emulated=file.emulated, reboots=reboots),
        lambda _: make_link(),
        Settings(PurePosixPath(file.folder), file.boot_timeout / 1e9, file.reconnect_timeout / 1e9),
    )


def _existing(source: Path, key: str, given: str | None) -> Path | None:
    if given is None:
        return None
    path = source.absolute().parent / os.path.expanduser(given)  # noqa: PTH111 (pathlib's raises for ~nobody)
    if not path.is_file():
        raise InputError(f"{source}: {key}: {path} is not a file")
    return path


def _serial(section: SerialSection, source: Path, power: Power | None) -> Callable[[], Link]:
    password = os.environ.get(section.password_env or "")
    if section.password_env and password is None:
        # Its value is not shown, for the case that the password itself was written here.
        raise InputError(f"{source}: serial.password_env: no environment variable of that name is set")
    account = Account(section.user, password, section.prompt, section.login_prompt)
    # Half of what the line could carry, at ten bits to the byte.
    manners = Manners(account, section.bytes_per_s or section.baud // 20, section.silence_kernel)
    folder = source.absolute().parent
    if section.device:
        wire = functools.partial(open_device, folder / section.device, section.baud)
    else:
        wire = functools.partial(open_command, ["sh", "-c", str(section.command)], folder, None)
    return functools.partial(SerialLink, wire, manners, power)


def _lab(section: LabgridSection, source: Path) -> Lab:
    environment = _existing(source, "labgrid.environment", section.environment)
    assert environment
    known_hosts = _existing(source, "labgrid.known_hosts", section.known_hosts)
    over_ssh = section.via == "ssh"
    return Lab(
        environment, Choices(section.target, over_ssh, section.state, known_hosts, section.silence_kernel)
    )
