"""The parts of `gpu.py` that check results. Each gives its checks, and runs none yet."""

import json
import re
import sys
from dataclasses import replace

from accuracy import ALGORITHMS, SEEDS, attempt, is_refusal
from cases import ROWS
from harness import ROOT, CommandError, confined_to, is_gpu, run
from outcome import Outcome, Result, failed, judged
from rig import BIN, SHORT_BUDGET, Check, Rig, background

MODELS = [*dict.fromkeys(row.case.split()[0] for row in ROWS), "battery"]
PATHS = 10_000
NEEDS_TOOLS = re.compile(r"(^|::)(emulated|kernels)")  # tests that need a C++ compiler

# The four layers' values for one batch take 1 GiB, which is all that `FILL_CARD` leaves free. That
# is enough for cuBLAS to start, as its own errors do not always name a lack of memory.
HUGE = "--widths=1024,1024,1024,1024", "--batch=65536", "--algorithm=hybrid-now"
FILL_CARD = """
import sys, torch
held = torch.empty(torch.cuda.mem_get_info()[0] - 2**30, dtype=torch.uint8, device="cuda")
print("full", flush=True)
sys.stdin.read()
"""


def doctor(rig: Rig) -> Check:
    def check(name: str) -> Outcome:
        report = json.loads(run([str(rig.costate.binary), "doctor", "--json"])[0])
        errors = {found["device"]: found["error"] for found in report["devices"]}
        picked = report["auto"]["device"]
        faults = [
            errors.get(rig.device, f"there is no {rig.device}") or "",
            "`auto` must pick a GPU" if is_gpu(rig.device) and not is_gpu(picked) else "",
        ]
        return judged(name, f"`auto` picks {picked}; driver: {report['driver'] or 'none'}", faults)

    return Check("doctor", check)


def conformance(rig: Rig) -> list[Check]:
    return [Check("conformance suite", lambda name: tests(name, "engines", rig.device))]


def solver(rig: Rig) -> list[Check]:
    return [Check("solver tests", lambda name: tests(name, "solver", rig.device))]


def tests(name: str, program: str, device: str) -> Outcome:
    listing, _ = run([str(BIN / program), "--list"])
    skipped = filter(NEEDS_TOOLS.search, re.findall(r"^(\S+): test$", listing, re.MULTILINE))
    command = [str(BIN / program), "--exact", *(f"--skip={test}" for test in skipped)]
    try:
        output, _ = run(command, [f"COSTATE_TEST_DEVICE={device}"])
    except CommandError as error:
        broken = re.findall(r"^test (\S+) \.\.\. FAILED$", error.output, re.MULTILINE)
        return failed(name, CommandError(", ".join(broken) or str(error), error.output))
    passed = int(re.findall(r"(\d+) passed", output)[-1])
    return judged(name, f"{passed} tests", ["" if passed else "no test ran"])


def accuracy(rig: Rig) -> list[Check]:
    """The accuracy table: default settings must reach each row's limit on every seed."""
    rows = {row.case: row for row in ROWS}

    def check(case: str, name: str) -> Outcome:
        row = rows[case]
        _, texts, faults = zip(*(attempt(rig.costate, row, seed) for seed in SEEDS), strict=True)
        goal = f"must order {row.order}" if row.limit is None else f"limit {row.limit}"
        return judged(name, f"{', '.join(texts)}; {goal}", faults)

    return rig.each("accuracy", rows, check)


def algorithms(rig: Rig) -> list[Check]:
    """Each named algorithm that `cpu` accepts for a model must train it on the device too."""

    def check(model: str, name: str) -> Outcome:
        texts, faults = [], []
        for algorithm in ALGORITHMS:
            options = f"--algorithm={algorithm}", *SHORT_BUDGET
            reference = None
            try:
                reference = rig.cpu_only.solve(model, 0, "--threads=1", *options, paths=PATHS)
                solution = rig.costate.solve(model, 0, *options, paths=PATHS)
                texts.append(f"{algorithm} {solution.mean:.4g} (cpu {reference.mean:.4g})")
            except CommandError as error:
                if reference or not is_refusal(error):
                    faults.append(f"{algorithm}: {failed(name, error).detail}")
        return judged(name, ", ".join(texts), faults or ["" if texts else "all are refused"])

    return rig.each("algorithms", MODELS, check)


def serving(rig: Rig) -> list[Check]:
    """A plugin's policy, trained on the device, must serve alike on the build without libtorch."""
    trainer = replace(rig.costate, service=(*rig.costate.service, f"--plugins={ROOT / 'plugins'}"))

    def check(model: str, name: str) -> Outcome:
        there = trainer.solve(model, 0, *SHORT_BUDGET, paths=PATHS)
        here = rig.cpu_only.evaluate(there, PATHS)
        policy, _ = rig.cpu_only.call("policies", there.policy)
        state = [f"--state={number}" for number in policy["start"]]
        state += ["--context=50"] * sum(context["size"] for context in policy["contexts"])
        acts = [c.call("act", there.policy, "--step=0", *state)[0] for c in (trainer, rig.cpu_only)]
        # The paths are the same, so only rounding, and the few choices that it flips, can differ.
        slack = there.std_error / 4 + 1e-4 * abs(there.mean)
        faults = [
            "" if policy["device"] == rig.device else f"it was trained on {policy['device']}",
            "" if abs(here.mean - there.mean) <= slack else "the values differ",
            "" if acts[0]["action"] == acts[1]["action"] else "the actions differ",
        ]
        return judged(name, f"{there} on the device, {here} on the CPU-only build", faults)

    return rig.each("serving", MODELS, check)


def memory(rig: Rig) -> list[Check]:
    """While another process fills the card, a job must fail with advice. The next must run."""
    case = "hjb horizon=2"

    def check(name: str) -> Outcome:
        if not is_gpu(rig.device):
            return Outcome(name, Result.NOT_RUN, f"{rig.device} has no memory of its own")
        fill = ["env", *confined_to(rig.device), sys.executable, "-c", FILL_CARD]
        with rig.server() as client:
            before = client.solve(case, 0, *SHORT_BUDGET)
            with background(fill, "full"):
                try:
                    client.solve(case, 0, *HUGE, *SHORT_BUDGET)
                    return Outcome(name, Result.FAIL, "the job did not run out of memory")
                except CommandError as error:
                    message = str(error)
            after = client.solve(case, 0, *SHORT_BUDGET)
        faults = [
            "" if "memory" in message else "the error does not name the cause",
            "" if re.search("batch|width|`cpu`", message) else "the error has no advice",
            "" if abs(after.mean - before.mean) <= before.std_error else "the next job is wrong",
        ]
        return judged(name, f"“{message}”; the next job gave {after}, for {before}", faults)

    return [Check("out of memory", check)]
