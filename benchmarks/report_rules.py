"""Which rules for reading English matter: `python -m benchmarks.report_rules FOLDER`.

It switches off each regular expression of the reader in turn, and counts the public reports in FOLDER that
are then read differently. `real_reports` saves such a folder. It fails if a rule changes nothing and is not
in KEPT: delete that rule. Use over 1,000 reports, since with 700 twice as many rules seem idle.
"""

import argparse
import re
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

from farm.commands.importing import import_report
from farm.model.errors import InputError
from farm.triage.reading import versions

MODULES = "wording symptom messages sentences wishes expectations machine doubts posts versions package"
ENOUGH = 5  # reports. A rule that changes so many is not tried on more
# Rules that change none of the reports, each with the wrong answer that farm gives without it.
KEPT = {
    "messages._KILLED": "a pasted `Killed` is no symptom, and a run that runs out of memory is not the bug",
    "sentences._LIBRARY": "the right value, which NumPy gives for comparison, is taken as the symptom",
    "machine._HIDES_GPU": "a script that hides the GPU is said to need one",
    "machine._PLACES_ON_GPU": "TensorFlow moves the code to the CPU, where a GPU's bug does not reproduce",
    "doubts._WITH_OPTIONS": "a report that needs `python -W error` does not reproduce",
    "doubts._BY_HAND": "a report that says to uncomment a line does not reproduce",
    "package._REPOSITORY": "a report's address does not count for its package. Saved reports have none",
    "package._BACK_END_IN_WORDS": "a bug of Keras on JAX is tried on TensorFlow, and does not reproduce",
}


class Watched:
    """Stands in for a pattern, and notes the reports in which it finds something."""

    report = ""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern, self.found_in = pattern, dict[str, None]()

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: Any) -> Any:
            if any(isinstance(each, str) and self._pattern.search(each) for each in arguments):
                self.found_in[Watched.report] = None
            return getattr(self._pattern, name)(*arguments)

        return call if callable(getattr(self._pattern, name)) else getattr(self._pattern, name)


def reading_of(report: str) -> object:
    Watched.report = report
    versions.mentions_in.cache_clear()
    try:
        account = import_report(report).account
    except InputError:
        return None
    wishes = [[each.wish for each in script.expectations] for script in (account, *account.others)]
    return account.code, account.doubts, account.machine, account.versions, account.symptom, wishes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    if not (folder := parser.parse_args().folder):
        print("Not run: it needs a folder of reports.")
        return 0
    rules = {}
    for module in (import_module(f"farm.triage.reading.{name}") for name in MODULES.split()):
        for name, value in list(vars(module).items()):
            if isinstance(value, re.Pattern) and name.startswith("_"):
                setattr(module, name, rules.setdefault((module, name), Watched(value)))
    usual = {str(path): reading_of(str(path)) for path in sorted(folder.iterdir())}
    idle = []
    for (module, name), rule in rules.items():
        with patch.object(module, name, re.compile("(?!)" + "()" * rule.groups)):
            changed = (report for report in list(rule.found_in) if reading_of(report) != usual[report])
            number = len(list(islice(changed, ENOUGH)))
        label = f"{module.__name__.rpartition('.')[2]}.{name}"
        idle += [] if number else [label]
        if number < ENOUGH:
            print(f"{label} changes {number} of {len(usual)} reports", flush=True)
    unneeded = [label for label in idle if label not in KEPT]
    print(f"{len(idle)} of {len(rules)} rules change nothing. To delete: {', '.join(unneeded) or 'none'}.")
    return int(bool(unneeded))


if __name__ == "__main__":
    raise SystemExit(main())
