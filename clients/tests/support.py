"""Where the built programs are, and how to run them."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
# Settings that train any bundled model in a moment, if not well.
QUICK = {"algorithm": "hybrid-now", "max_steps": 20, "passes": 1, "widths": [16, 16]}


@dataclass
class Server:
    process: subprocess.Popen[str]
    address: str
    unix_address: str
    store: Path


@contextmanager
def serve(folder: Path, *options: str | Path) -> Iterator[Server]:
    """Runs `costate serve` on a free loopback port and on a Unix socket."""
    unix_address, store = f"unix:{folder}/costate.sock", folder / "store"
    listen = ["--listen", "127.0.0.1:0", "--listen", unix_address]
    command = [installed(BUILD / "costate"), "serve", "--store", store, *listen, *options]
    quiet = os.environ | {"RUST_LOG": "error"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet) as process:
        try:
            line = process.stdout.readline()
            assert line.startswith("listening on "), "the server did not start"
            yield Server(process, line.split()[-1], unix_address, store)
        finally:
            process.kill()


def installed(path: Path) -> Path:
    assert path.exists(), f"{path} is missing: `make test-clients` installs it"
    return path


def run(*command: str | Path, cwd: Path | None = None, **environment: str) -> str:
    """The standard output of a command that must succeed."""
    result = subprocess.run(
        command, cwd=cwd, capture_output=True, text=True, env=os.environ | environment, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
