"""`farm explain` on real changes: `python -m benchmarks.explain_cases [NAME...]`.

Targets: it names the cause of 8 in 10 changes in Python code, it never names a wrong one, and the median
explanation takes at most the time of 15 fresh runs. The expected causes are from the upstream changes.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDERS = (Path(__file__).with_name("cases"), Path(__file__).parent.with_name("examples"))
NATIVE = "native"
UNKNOWN = ()  # it counts as a cause in Python, and any answer has to be checked against the upstream change
# Keras 2.9 gave this layer a base class that works on one image at a time, and 2.12 took that back.
REBASED = tuple(f"RandomTranslation{member}" for member in ("", ".__init__", ".call"))
VALUES = ("--values",)
TIMED = ("--metric", "cpu=([0-9.]+)")


@dataclass(frozen=True)
class Case:
    script: str
    good: str
    bad: str
    causes: tuple[str, ...]  # the answer must name some of these functions and no other, or be NATIVE
    package: str = "tensorflow"
    search: tuple[str, ...] = ()  # flags for explain alone
    limits: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.script}:{self.bad}"

    def farm(self, *arguments: str) -> tuple[dict[str, Any], str]:
        """Its answer and its log. It reuses no stored run."""
        script = next((path for each in FOLDERS for path in each.glob(f"{self.script}.py")), self.script)
        flags = ["--scenario", str(script), "--package", self.package]
        with tempfile.TemporaryDirectory() as results:
            command = [sys.executable, "-m", "farm", *arguments, *flags, *self.limits, "--json"]
            env = os.environ | {"FARM_RESULTS": results}
            done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        if not done.stdout:
            sys.exit(done.stderr)
        return json.loads(done.stdout), done.stderr

    def result(self, found: dict[str, Any]) -> str:
        if found["conclusion"] == "inconclusive":
            return "inconclusive"
        if self.causes == UNKNOWN:
            return "not checked"
        return "right" if {*named(found)} <= {*self.causes} else "wrong"


def named(found: dict[str, Any]) -> list[str]:
    return [each["name"] for each in found["functions"]] or [found["conclusion"]]


CASES = (
    Case("tnp_tile", "2.4.0", "2.5.0", ("setattr(np_arrays.ndarray, ...)", "tile")),
    Case("tnp_tile", "2.13.0", "2.12.0", ("tile",)),
    Case("keras_version_attr", "2.12.0", "2.13.0", ("__version__",)),
    Case("keras_version_attr", "2.17.0", "2.16.1", ("__version__",)),
    Case("optimizer_second_variable", "2.10.0", "2.11.0", ("Adam",)),
    Case("adam_three_steps", "2.10.0", "2.11.0", ("Adam",), search=(*VALUES, "--rtol", "1e-7")),
    Case("seeded_dense", "2.9.0", "2.10.0", ("VarianceScaling.__init__",), search=VALUES),
    Case(
        "leak_py_function",
        "2.7.0",
        "2.6.0",
        ("eager_py_func", "_internal_py_func", "EagerFunc.__call__", "EagerFunc.__init__"),
    ),
    Case("hang_function_in_py_function", "2.6.0", "2.5.0", UNKNOWN, limits=("--timeout", "15s")),
    Case("perf_predict_loop", "2.0.0", "2.1.0", ("Model.__init__",), search=TIMED),
    Case("perf_augment_layer", "2.8.0", "2.9.0", REBASED, search=TIMED),
    Case("perf_augment_layer", "2.12.0", "2.11.0", REBASED, search=TIMED),
    Case("tf_op_on_keras_input", "2.15.0", "2.16.1", UNKNOWN),
    Case("keras_symbolic_logsumexp", "3.11.0", "3.10.0", ("reduce_shape",), "keras"),
    Case(
        "keras_grayscale_one_image",
        "3.10.0",
        "3.9.0",
        ("RandomGrayscale.get_random_transformation",),
        "keras",
    ),
    Case("keras_ciou_value", "3.9.0", "3.8.0", ("compute_ciou",), "keras", VALUES),
    Case("jax_tree_map", "0.5.3", "0.6.0", ("_deprecations",), "jax"),
    Case("jax_random_bits", "0.4.38", "0.5.0", ("threefry_partitionable",), "jax"),
    Case("jax_sign_of_complex", "0.4.23", "0.4.24", ("sign",), "jax", VALUES),
    Case("quantized_conv2d", "2.17.0", "2.16.2", (NATIVE,)),
    Case("log_feed_placeholder", "2.13.0", "2.12.0", (NATIVE,), search=("--match", "You must feed a value")),
    Case("floordiv_by_one", "2.6.0", "2.5.0", (NATIVE,)),
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the start of a case's name")
    wanted = tuple(parser.parse_args().names) or ("",)
    results, costs, bare = [], [], []
    print("| Case | Good | Bad | Result | farm's answer | Runs | Seconds | In fresh runs | In script runs |")
    print("|---|---|---|---|---|--:|--:|--:|--:|")
    for case in (each for each in CASES if each.name.startswith(wanted)):
        both = ("matrix", "--versions", f"{case.good},{case.bad}", "--jobs", "1", "--verbose")
        matrix, log = case.farm(*both)
        if " building " in log:  # those runs shared the machine with a build
            matrix, log = case.farm(*both)
        fresh = statistics.mean(map(float, re.findall(r" running .* took ([\d.]+) s", log)))
        start = time.monotonic()
        found, _ = case.farm("explain", "--good", case.good, "--bad", case.bad, *case.search)
        seconds = time.monotonic() - start
        results.append((case, case.result(found)))
        print(json.dumps(found), file=sys.stderr)
        costs.append(seconds / fresh)
        bare.append(seconds / statistics.mean(run["wall_s"] for run in matrix["runs"]))
        answer = ", ".join(f"`{name}`" for name in named(found))
        cells = (f"`{case.script}`", case.good, case.bad, results[-1][1], answer, found["executed"])
        print(
            f"| {' | '.join(map(str, cells))} | {seconds:.0f} | {costs[-1]:.1f} | {bare[-1]:.1f} |",
            flush=True,
        )
    in_python = [result for case, result in results if NATIVE not in case.causes]
    wrong, median = sum(result == "wrong" for _, result in results), statistics.median(costs)
    print(f"\n{in_python.count('right')} of {len(in_python)} causes in Python named, and {wrong} wrong.")
    print(f"The median explanation took the time of {median:.1f} fresh runs.")
    print(f"Without the start of their sandboxes, that is {statistics.median(bare):.1f}.")
    return int(wrong > 0 or in_python.count("right") < 0.8 * len(in_python) or median > 15)


if __name__ == "__main__":
    sys.exit(main())
