"""`farm triage` on reports with known answers: `python -m benchmarks.triage_cases [NAME...]`.

Target: every answer is right. The reports in `reports/` are written from the facts of public ones.
A steady symptom of TensorFlow should take at most 30 runs in 14 environments, over all releases.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cpu_profile import stored_runs

REPORTS = Path(__file__).with_name("reports")


@dataclass(frozen=True)
class Case:
    report: str
    package: str
    statuses: tuple[str, ...]  # any of these is right
    changes: tuple[str, ...]  # the versions in which the result changes
    versions: str = "2.11.."
    says: str = ""  # words that the reason must have


CASES = (
    Case("round_zeros.md", "tensorflow", ("output changed", "fixed"), ("2.17.0", "2.22.0")),
    Case("floordiv_infinity.md", "tensorflow", ("still broken",), ()),
    Case("logdet_nan.md", "tensorflow", ("fixed",), ("2.22.0",), "2.0.."),
    Case("keras_input_op.md", "tensorflow", ("still broken",), ("2.16.1",), "2.0.."),
    Case("keras_version.md", "tensorflow", ("fixed",), ("2.13.0", "2.17.0", "2.16.2"), "2.0.."),
    Case("quantized_abort.md", "tensorflow", ("fixed",), ("2.17.0",)),
    Case("kron_caught.md", "tensorflow", ("still broken",), ()),
    Case("match_statement.md", "tensorflow", ("still broken",), ()),
    Case(
        "keras_hard_sigmoid.md",
        "tensorflow",
        ("still broken",),
        (),
        says="shows on 2.16.1",
    ),
    Case(
        "memory_growth.md",
        "tensorflow",
        ("fails differently",),
        ("2.7.0",),
        "2.6.0,2.7.0,2.8.0",
        "may be fixed",
    ),
    Case("pip_freeze.md", "tensorflow", ("still broken",), ("2.21.0",), "2.20..", "reproduces on 2.20.0"),
    Case("keras_jax_logsumexp.md", "keras", ("fixed",), ("3.11.0",), "3.9.."),
    Case("jax_tree_map.md", "jax", ("fails differently",), ("0.6.0", "0.9.0"), "0.4.38.."),
    Case("torch_weights_only.md", "torch", ("still broken",), ("2.6.0",), "2.5.1..2.6"),
    Case("numpy_promotion.md", "numpy", ("still broken",), ("2.0.0",), "1.25.."),
    Case("numpy_notebook.ipynb", "numpy", ("still broken",), ("2.0.0",), "1.25.."),
    Case("pandas_append_caught.md", "pandas", ("still broken",), ("2.0.0",), "1.5.."),
    Case("sklearn_sparse_keyword.md", "scikit-learn", ("still broken",), ("1.4.0",), "1.2.."),
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a report's name")
    wanted, wrong = tuple(parser.parse_args().names) or ("",), 0
    print("| Report | Package | Searched | Result | farm's answer | Runs | Environments | Seconds |")
    print("|---|---|---|---|---|--:|--:|--:|")
    for case in (each for each in CASES if each.report.startswith(wanted)):
        command = ["triage", str(REPORTS / case.report), "--versions", case.versions, "--json"]
        with tempfile.TemporaryDirectory() as results:
            start = time.monotonic()
            command, env = [sys.executable, "-m", "farm", *command], os.environ | {"FARM_RESULTS": results}
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
            runs = stored_runs(Path(results))
        if not done.stdout:
            sys.exit(done.stderr)
        (found,) = json.loads(done.stdout)["reports"]
        steps = found["finding"]["transitions"] if found["finding"] else []
        changes = tuple(step["after"] for step in steps)
        is_right = found["status"] in case.statuses and case.says in found["reason"]
        is_right &= (found["package"], changes) == (case.package, case.changes)
        answer = ", ".join([found["status"], *(f"{step['change']} {step['after']}" for step in steps)])
        cells = (
            f"`{case.report}`",
            str(found["package"]),
            case.versions,
            "right" if is_right else "no answer" if found["status"] == "cannot tell" else "wrong",
            answer,
            str(len(runs)),
            str(len({run.lock for run in runs})),
        )
        print(f"| {' | '.join(cells)} | {time.monotonic() - start:.0f} |", flush=True)
        print(found["comment"], file=sys.stderr)
        wrong += not is_right
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
