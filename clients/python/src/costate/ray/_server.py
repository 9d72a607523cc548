"""The private `costate serve` that does a Ray worker's computing."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from uuid import uuid4

from .._client import Client
from .._errors import FailedPrecondition, Unavailable

# Starting a server can take as long as a small training, so a worker's next task takes it over if
# it comes within this many seconds.
_IDLE_SECONDS = 2
# An older server is not handed on, which bounds the policies that it holds in memory.
_LIFE_SECONDS = 30
# A node's other `COSTATE_` variables are meant for a server that others reach.
_INHERITED = {f"COSTATE_{name}" for name in ("PLUGINS", "PLUGIN_TIMEOUT", "JOB_MEMORY")}


@dataclass(frozen=True)
class Setup:
    """What the tasks of one call compute with. No server passes from one call to another, as it
    would remember failed jobs, and labels that have just moved."""

    binary: str
    store: str
    device: str
    threads: int
    plugins: dict[str, bytes]
    """The libraries that travel with the tasks, by the name of their model."""
    id: str = field(default_factory=lambda: uuid4().hex)


class _Server:
    """It ends when its standard input closes, and so with this process, however that dies."""

    def __init__(self, setup: Setup) -> None:
        self.started = time.monotonic()
        self._folder = TemporaryDirectory(prefix="costate-")
        folder = Path(self._folder.name)
        address, self._log = f"unix:{folder}/socket", folder / "log"
        command = [setup.binary, "serve", "--attached", "--drain=0.1", f"--listen={address}"]
        command += [f"--store={setup.store}", *([f"--plugins={folder}"] if setup.plugins else [])]
        for name, library in setup.plugins.items():
            (folder / f"lib{name}.so").write_bytes(library)
        with self._log.open("wb") as log:
            self.process = _launch(command, log.fileno())
        self.client = Client(address, token="", timeout=None)
        assert self.process.stdout
        try:
            is_listening = bool(self.process.stdout.readline())
        except BaseException:  # The task was cancelled.
            self.stop()
            raise
        if not is_listening:
            cause = self.stop().strip() or f"it ended with status {self.process.returncode}"
            raise FailedPrecondition(f"`{setup.binary} serve` did not start: {cause}")

    def stop(self) -> str:
        """Returns what it has logged, and copies that to the worker's log."""
        self.client.close()
        self.process.communicate()
        log = self._log.read_text(errors="replace")
        sys.stderr.write(log)
        self._folder.cleanup()
        return log


# The servers between two tasks, by `Setup.id`. Whoever takes one out owns it.
_spare: dict[str, _Server] = {}


@contextmanager
def serving(setup: Setup) -> Iterator[Client]:
    """A client of a server that no other task is using. An exception ends the server's work."""
    server = _spare.pop(setup.id, None) or _Server(setup)
    try:
        yield server.client
    except BaseException as error:
        server.stop()
        if isinstance(error, Unavailable) and (status := server.process.returncode):
            raise Unavailable(f"the worker's server died, with status {status}") from None
        raise
    if time.monotonic() - server.started > _LIFE_SECONDS:
        server.stop()
        return
    _spare[setup.id] = server
    timer = Timer(_IDLE_SECONDS, _retire, [setup.id])
    timer.daemon = True
    timer.start()


def _retire(setup: str) -> None:
    if server := _spare.pop(setup, None):
        server.stop()


def _launch(command: list[str], log: int) -> subprocess.Popen[bytes]:
    environment = {"RUST_LOG": "error,costate::engine=warn"} | {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED or not name.startswith("COSTATE_")
    }
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=environment)
    except OSError as error:
        advice = "install it on every node, or give `binary`"
        raise FailedPrecondition(
            f"cannot run `{command[0]}` ({error.strerror}): {advice}"
        ) from None
