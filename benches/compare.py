#!/usr/bin/env python3
"""Times one training step in Costate, then in JAX, and prints the ratios. `make bench` runs it."""

import json
import subprocess
import sys

from harness import PEERS, ROOT, machine, print_table

Shape = tuple[int, int, int]


def main() -> None:
    ours = microseconds("cargo", "bench", "--features", "torch", "--bench", "step")
    theirs = microseconds(sys.executable, str(PEERS / "step.py"), "jax")
    rows = [
        [*map(str, shape), f"{time:.1f}", f"{theirs[shape]:.1f}", f"{theirs[shape] / time:.2f}"]
        for shape, time in ours.items()
    ]
    print(f"Measured on {machine()}.")
    header = ["Dimension", "Width", "Batch", "Costate, µs", "JAX, µs", "Ratio"]
    print_table("One training step", header, rows)


def microseconds(*command: str) -> dict[Shape, float]:
    # Costate's step runs on its cpu engine, so JAX must not take a GPU.
    command = ("env", "JAX_PLATFORMS=cpu", *command)
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    lines = map(json.loads, output.splitlines())
    return {(line["dim"], line["width"], line["batch"]): line["step_us"] for line in lines}


if __name__ == "__main__":
    main()
