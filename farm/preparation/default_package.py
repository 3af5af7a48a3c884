"""Notices, before any download, that a script is probably not about the default package."""

import re
import sys

from farm.config.settings import Settings
from farm.model.errors import InputError
from farm.model.requirements import name_of
from farm.model.scenario import Scenario
from farm.model.source import source_of
from farm.subjects import DEFAULT_SUBJECT
from farm.subjects.packages import DISTRIBUTIONS, INDEPENDENT, PACKAGE_OF

_MENTION = re.compile(r"(?i)tensor ?(?:flow|board)|keras|\btf[_.\d]|cudnn|cuda|nvidia")
_SELECTS_TF = re.compile(r"(?m)^# *(?:select *=.*\b)?tf *=")  # in the header


def missing_package(scenario: Scenario, settings: Settings) -> InputError | None:
    """The complaint, if nothing names a package and nothing in the script needs the default one."""
    if settings.names_a_package or settings.here or settings.good_env or scenario.project:
        return None
    if settings.subject is not DEFAULT_SUBJECT:
        return None
    if scenario.gpu != "no" or {"cuda", "cudnn"} & {*settings.select, *scenario.select}:
        return None
    texts = [scenario.code, *(content.decode(errors="replace") for content in scenario.files.values())]
    header = (*scenario.reported, *scenario.select, *scenario.applies)
    if any(map(_MENTION.search, (*texts, *header))) or _SELECTS_TF.search(scenario.code):
        return None
    independent = {PACKAGE_OF[module] for module in INDEPENDENT}
    needed = list(map(name_of, scenario.dependencies))
    if not independent.issuperset(needed):  # any other package may import it
        return None
    own = {name.partition("/")[0].removesuffix(".py") for name in scenario.files}
    modules = (name.partition(".")[0] for text in texts for dots, name in source_of(text).imports if not dots)
    used = [DISTRIBUTIONS.get(each, each) for each in modules if each not in (*sys.stdlib_module_names, *own)]
    likeliest = min([*used, *needed], key=lambda name: name == "numpy", default="NAME")
    return InputError(
        f"{scenario.name} imports nothing that needs {DEFAULT_SUBJECT.title}, the default package",
        f"say whose releases to test with --package {likeliest}. To test {DEFAULT_SUBJECT.title}'s anyway,"
        f" add --package {DEFAULT_SUBJECT.name}",
    )
