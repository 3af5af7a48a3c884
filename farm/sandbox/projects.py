"""What a run of a project needs in the sandbox, in place of a script."""

import json
from dataclasses import replace

from farm.model.run import Limits
from farm.model.scenario import Scenario
from farm.sandbox.interface import guest

STARTER = "_farm_project.py"
PLUGIN = "_farm_suite"
SUITE_SECONDS = 12 * 3600  # for all the tests together


def hook_files(scenario: Scenario, limits: Limits) -> dict[str, str]:
    if not (project := scenario.project):
        return {}
    # With "sys", what native code writes before a crash is not lost in pytest's own file.
    arguments = ["--continue-on-collection-errors", "--capture=sys", "--tb=short"]
    if scenario.keeps_arrays or scenario.rule.symptom or scenario.asked_metric:
        # What the tests print is wanted, and pytest's own durations are not.
        arguments += ["--capture=no", "--verbosity=-2", "--disable-warnings"]
    arguments += [*project.arguments, "--maxfail=0", *project.tests]
    request = {"command": project.command, "arguments": arguments, "only": project.only}
    return {
        STARTER: guest("_farm_project"),
        f"{PLUGIN}.py": guest(PLUGIN),
        "project.json": json.dumps({**request, "timeout": limits.timeout}),
    }


def runs_pytest(scenario: Scenario) -> bool:
    return scenario.project is not None and scenario.project.command is None


def limits_of_the_whole(scenario: Scenario, limits: Limits) -> Limits:
    """With pytest, the time limit is for each test."""
    return replace(limits, timeout=max(limits.timeout, SUITE_SECONDS)) if runs_pytest(scenario) else limits
