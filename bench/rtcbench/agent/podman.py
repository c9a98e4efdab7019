"""One user's Podman, driven through its REST service.

Each `podman run` spends most of its time starting Podman. One service pays for that once.
"""

import contextlib
import http.client
import itertools
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rtcbench.agent import procfs
from rtcbench.agent.barrier import peer_credentials
from rtcbench.agent.environment import architecture
from rtcbench.agent.job import Program, ScenarioError, stage

LABEL = "io.rtcontainers.rtcbench"
_CONFINE = "/usr/bin/rt-confine"  # a target of the first release has none, and asks for none
_LIMIT_S = 180
_SERVICES = itertools.count(1)
_SLOWEST_LOAD_BYTES_PER_S = 50_000


def service_command(user: pwd.struct_passwd, address: Path, options: list[str]) -> list[str]:
    return as_user(
        user, ["podman", "--runtime=crun", *options, "system", "service", "--time=0", f"unix://{address}"]
    )


def as_user(user: pwd.struct_passwd, command: list[str]) -> list[str]:
    """runuser opens a PAM session, so that limits.d applies as it does to a login."""
    if user.pw_uid == os.getuid():
        return command
    confined = [_CONFINE] * (user.pw_gecos == "rtcontainers tenant" and os.access(_CONFINE, os.X_OK))
    variables = ["env", f"XDG_RUNTIME_DIR=/run/user/{user.pw_uid}"]
    return ["runuser", "-u", user.pw_name, "--", *variables, *confined, *command]


def require_architecture(program: Program) -> None:
    if program["architecture"] not in ("", ours := architecture(os.uname().machine)):
        raise ScenarioError(f"the program's image is for {program['architecture']}, but the target is {ours}")


class Podman:
    """A running service. Its `version` is known once it has answered a call."""

    version: str | None = None

    def __init__(self, user: pwd.struct_passwd, options: list[str]) -> None:
        if missing := [program for program in ("podman", "crun") if not shutil.which(program)]:
            raise ScenarioError(
                f"containers need {' and '.join(missing)} on the target. Run `rtcbench doctor`."
            )
        self.user = user
        self._loaded: set[str] = set()
        self._folder = Path(f"podman-{user.pw_uid}-{next(_SERVICES)}")
        self._folder.mkdir(mode=0o700, exist_ok=True)
        os.chown(self._folder, user.pw_uid, user.pw_gid)
        self._log = self._folder / "log"
        with self._log.open("wb") as log:
            command = service_command(user, self._folder.absolute() / "api", options)
            # In its own group but our session, the kernel hangs it up if we die while it is frozen.
            self._process = subprocess.Popen(
                command, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        try:
            self.pid = self._await_service()
        except BaseException:
            self.close()
            raise

    def call(
        self, method: str, path: str, body: bytes | dict[str, Any] = b"", limit_s: float = _LIMIT_S
    ) -> Any:
        """One request to the libpod API."""
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            with contextlib.closing(http.client.HTTPConnection("podman")) as connection:
                connection.sock = self._connect()
                connection.sock.settimeout(limit_s)
                connection.request(method, f"/v4.0.0/libpod{path}", content)
                reply = connection.getresponse()
                payload = reply.read()
        except http.client.RemoteDisconnected:
            raise self._failure("hung up") from None
        except (OSError, http.client.HTTPException) as error:
            raise self._failure(f"did not answer ({error})") from error
        self.version = reply.getheader("Libpod-API-Version", self.version)
        answer = json.loads(payload) if payload.startswith((b"{", b"[")) else payload.decode(errors="replace")
        if reply.status >= 400:
            raise ScenarioError(
                f"Podman: {answer['message'] if isinstance(answer, dict) else answer}".strip()
            )
        return answer

    def load(self, program: Program) -> str:
        """The name of a program's image, which stays in this user's store until `close`."""
        require_architecture(program)
        if program["archive"] and program["name"] not in self._loaded:
            archive = Path(program["archive"]).read_bytes()
            limit_s = _LIMIT_S + len(archive) / _SLOWEST_LOAD_BYTES_PER_S
            stage("loading the program's image", 3 * limit_s)
            self.call("POST", "/images/load", archive, limit_s)
            self._loaded.add(program["name"])
        return program["name"]

    def client(self, *arguments: str) -> list[str]:
        """A command line that has this service do the work."""
        return ["podman", f"--url=unix://{self._folder.absolute() / 'api'}", *arguments]

    def command_of(self, spec: dict[str, Any]) -> list[str]:
        """The program and arguments that such a container would run."""
        image = self.call("GET", f"/images/{spec['image']}/json")["Config"]
        return [*(image.get("Entrypoint") or ()), *(spec.get("command") or image.get("Cmd") or ())]

    def remove_ours(self) -> None:
        """Remove every container of rtcbench's, a killed agent's too."""
        query = urllib.parse.quote(json.dumps({"label": [LABEL]}))
        for container in self.call("GET", f"/containers/json?all=true&filters={query}"):
            self.remove(container["Id"])
        for pod in self.call("GET", f"/pods/json?filters={query}"):
            self.remove_pod(pod["Id"])

    def remove_pod(self, pod: str) -> None:
        self.call("DELETE", f"/pods/{pod}?force=true&timeout=0")

    def remove(self, container: str) -> None:
        # Without its conmon a container does stop, but Podman reports the unknown exit code as an error.
        with contextlib.suppress(ScenarioError):
            self.call("POST", f"/containers/{container}/stop?timeout=0")
        self.call("DELETE", f"/containers/{container}?force=true&timeout=0")

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Keep the service's timers and garbage collector out of a measurement."""
        os.killpg(self._process.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            self.thaw()

    def thaw(self) -> None:
        os.killpg(self._process.pid, signal.SIGCONT)

    def close(self) -> None:
        # Podman refuses if a container was left behind, as in a guest that is about to be thrown away.
        with contextlib.suppress(ScenarioError):
            while self._loaded:
                self.call("DELETE", f"/images/{self._loaded.pop()}")
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        shutil.rmtree(self._folder)

    def limit(self, name: str) -> float:
        """The service's hard limit, which a rootless container cannot exceed."""
        return procfs.hard_limit(self.pid, name)

    def _connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_LIMIT_S)
        try:
            connection.connect(str(self._folder / "api"))
        except OSError:
            connection.close()
            raise
        return connection

    def _await_service(self) -> int:
        deadline = time.monotonic() + _LIMIT_S
        while self._process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), self._connect() as connection:
                return peer_credentials(connection)[0]
            time.sleep(0.05)
        raise self._failure("did not start")

    def _failure(self, what: str) -> ScenarioError:
        said = " ".join(self._log.read_text(errors="replace").splitlines()[-3:])
        return ScenarioError(
            f"Podman's service {what}: {said or 'it gave no reason'}. Run `rtcbench doctor`."
        )
