"""Prints the licence of each crate that the binaries are built from, and the notices it ships."""

import json
import re
import subprocess
from pathlib import Path

NOTICE = re.compile(r"(licen[cs]e|copying|copyright|notice)([-_.](?!rs$).*)?", re.IGNORECASE)


def output(command: str) -> str:
    return subprocess.check_output(command.split(), text=True)


def main() -> None:
    build = "--locked --features torch"
    tree = output(f"cargo tree {build} --package costate --edges normal --prefix none")
    linked = {" ".join(line.split()[:2]) for line in tree.splitlines()}
    host = output("rustc --print host-tuple")
    metadata = output(f"cargo metadata {build} --format-version 1 --filter-platform {host}")
    for crate in json.loads(metadata)["packages"]:
        title = f"{crate['name']} v{crate['version']}"
        if title not in linked or not crate["source"]:
            continue
        print(f"==== {title}: {crate['license']} ====")
        print(*crate["authors"], crate["repository"] or "", sep="\n", end="\n\n")
        folder = Path(crate["manifest_path"]).parent
        for file in sorted(folder.rglob("*")):
            if NOTICE.fullmatch(file.name) and file.is_file():
                print(f"---- {file.relative_to(folder)} ----")
                print(file.read_text(errors="replace"))


if __name__ == "__main__":
    main()
