"""Tries farm's GPU path on this host, and writes a report to paste: `make gpu-check`.

It downloads about 9 GiB. Flags that it does not know, such as --runtime podman, go to farm.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from farm.report.public import scrub
from farm.report.text import one_line
from farm.subjects.tensorflow import TENSORFLOW

Row = tuple[str, str, str]  # the step, its status, and what was seen
STACKS = "2.10.0,2.14.0,2.21.0"  # CUDA 11.2 from conda-forge, and 11.8 and 12.5 from wheels
OPS = "\n".join(code for _, code in TENSORFLOW.preflight)
HOLDS_THE_GPU = f"""import time
start = time.time()
{TENSORFLOW.preflight[0][1]}
time.sleep(2)
raise ValueError("held %.2f %.2f" % (start, time.time()))
"""


class Check:
    def __init__(self, folder: Path, flags: list[str]) -> None:
        self._folder, self._flags, self._numbers = folder, flags, itertools.count()

    def farm(self, *arguments: str) -> dict[str, Any]:
        """Each command has an empty store, so no run is reused, and the user's results do not change."""
        env = os.environ | {"FARM_RESULTS": str(self._folder / str(next(self._numbers)))}
        command = [sys.executable, "-m", "farm", *arguments, "--json", *self._flags]
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True)
        stopped = {"verdict": "error", "reason": f"farm ended with exit code {done.returncode}"}
        return json.loads(done.stdout) if done.stdout else {"runs": [stopped], "checks": []}

    def passthrough(self) -> Iterator[Row]:
        for check in self.farm("doctor")["checks"]:
            if check["name"] in ("engine", "limits", "sandbox", "gpu", "toolkit"):
                seen = ": ".join(filter(None, (check["detail"], check["remedy"])))
                yield f"doctor: {check['name']}", check["status"], seen

    def stacks(self, versions: str) -> Iterator[Row]:
        for run in self.farm("matrix", "-c", OPS, "--tf", versions, "--gpus", "all", "--timeout", "10m")[
            "runs"
        ]:
            yield _row("three ops", run, ("pass",))

    def leasing(self, version: str) -> Iterator[Row]:
        command = ("run", "-c", HOLDS_THE_GPU, "--tf", version, "--gpus", "1", "--timeout", "10m")
        with ThreadPoolExecutor(2) as threads:
            runs = [done["runs"][0] for done in threads.map(lambda _: self.farm(*command), range(2))]
        step = "two commands share one GPU"
        if other := [run for run in runs if not run["reason"].startswith("ValueError: held ")]:
            yield step, "fail", other[0]["reason"]
            return
        first, second = sorted([float(word) for word in run["reason"].split()[2:]] for run in runs)
        wait = second[0] - first[1]
        yield step, "ok" if wait >= 0 else "fail", f"the second started {wait:.1f} s after the first ended"

    def scenarios(self) -> Iterator[Row]:
        """Whether they fail depends on the GPU, so any verdict will do."""
        for name, selectors in (
            ("dataset_conv2d", ("--tf", "2.14.0")),
            ("sobel_cudnn", ("--tf", "2.21.0", "--cudnn", "9.19,9.20")),
        ):
            for run in self.farm("matrix", "--scenario", name, *selectors)["runs"]:
                yield _row(name, run, ("pass", "fail", "other"))


def _row(step: str, run: dict[str, Any], wanted: tuple[str, ...]) -> Row:
    cell = run.get("cell")
    where = f" on {cell['version']}, CUDA {cell['cuda']}, cuDNN {cell['cudnn']}" if cell else ""
    is_good = run["verdict"] in wanted and run["device"] == "gpu"
    seen = [f"{run['verdict']}: {run['reason']}", *run.get("notes", ())]
    seen += [f"{run['peak_gpu_bytes'] >> 20} MiB of GPU memory"] if run.get("peak_gpu_bytes") else []
    return step + where, "ok" if is_good else "fail", "; ".join(seen)


def report(rows: list[Row]) -> str:
    lines = ["| Step | Result | Seen |", "|---|---|---|"]
    for step, status, seen in rows:
        text = one_line(scrub(seen), 400).replace("`", "'").replace("|", "\\|")
        lines.append(f"| {step} | {status} | `{text}` |")
    return "\n".join(["## farm on a GPU", "", *lines, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--stacks", default=STACKS, metavar="VERSIONS", help="the releases whose stacks to try"
    )
    given, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        check = Check(Path(folder), flags)
        rows = list(check.passthrough())
        if any(seen.startswith("a sandbox wrote to") for _, _, seen in rows):
            rows += [
                *check.stacks(given.stacks),
                *check.leasing(given.stacks.split(",")[-1]),
                *check.scenarios(),
            ]
        else:
            rows.append(
                ("stacks, leasing and scenarios", "fail", "not run, because no GPU works in the sandbox")
            )
    path = Path("results", f"gpu-check-{datetime.now():%Y%m%d-%H%M%S}.md")
    path.parent.mkdir(exist_ok=True)
    with path.open("x") as file:
        file.write(report(rows))
    print(f"{report(rows)}\nThis report is in {path}.")
    return int(any(status == "fail" for _, status, _ in rows))


if __name__ == "__main__":
    sys.exit(main())
