"""The private `costate serve` that does a Ray worker's computing."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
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

    def __init__(self, setup: Setup, folder: Path) -> None:
        self.started, self.folder = time.monotonic(), folder
        address = f"unix:{folder}/socket"
        command = [setup.binary, "serve", "--attached", "--drain=0.1", f"--listen={address}"]
        command += [f"--store={setup.store}", *([f"--plugins={folder}"] if setup.plugins else [])]
        self._log = TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = _launch(command, self._log.fileno())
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
        with self._log as file:
            file.seek(0)
            log = file.read()
        sys.stderr.write(log)
        return log


# The servers between two tasks, by `Setup.id`. Whoever takes one out owns it.
_spare: dict[str, _Server] = {}


@contextmanager
def serving(setup: Setup) -> Iterator[Client]:
    """A client of a server that no other task is using. An exception ends the server's work."""
    spare = _spare.pop(setup.id, None)
    folder = spare.folder if spare else Path(gettempdir(), f"costate-{uuid4().hex[:16]}")
    with _furnished(folder, setup.plugins):
        server = spare or _Server(setup, folder)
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


@contextmanager
def _furnished(folder: Path, plugins: dict[str, bytes]) -> Iterator[None]:
    """The folder lasts for one task, as Ray kills idle workers. A connection outlives its socket's
    file, and a server reads its plugins at each request."""
    folder.mkdir(mode=0o700)
    try:
        for name, library in plugins.items():
            (folder / f"lib{name}.so").write_bytes(library)
        yield
    finally:
        shutil.rmtree(folder)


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
