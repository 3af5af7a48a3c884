"""The reporter's environment: the package under test, the versions, and what else must be installed."""

import re

from packaging.requirements import Requirement

from farm.model.versions import minor_of, version_key
from farm.subjects import subject_named
from farm.subjects.keras import BACK_ENDS, KERAS
from farm.subjects.subject import Subject
from farm.triage.reading.names import module_of
from farm.triage.reading.package import BACK_END_IN_CODE, back_end_of, package_of
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.requirements import requirements_of
from farm.triage.reading.shell import Commands
from farm.triage.reading.versions import NamedVersions, packages_in, versions_in

_FIRST_WITH_KERAS = "2.6"  # older releases of TensorFlow do not install the keras package
_MOST_COMMENTS = 20
_USE_A_GPU_UNASKED = ("tensorflow", "keras", "jax")


class ReportedEnvironment:
    """`setup` holds the shell commands of the reproducer's post. `asked` is the user's --package."""

    def __init__(self, report: Report, reproducer: Reproducer, setup: Commands, asked: str | None) -> None:
        self.text = "\n".join(dict.fromkeys((report.title, report.posts[0], report.posts[reproducer.post])))
        self.imports = reproducer.imports  # the lines to add before the script
        self.variables = dict(setup.env)  # to set before those imports
        self.guesses = [f"set {variable}, as the report's command does" for variable in setup.env]
        self._needed: list[str] = []  # dependencies that the script need not import
        back_end = back_end_of(reproducer, setup.env, self.text)
        if back_end and back_end != "tensorflow":
            self._use_back_end(back_end, reproducer.body)
        self._modules = reproducer.modules | set(map(module_of, self.imports))

        installed = requirements_of(setup.installs, ())
        self.package = asked or package_of(report, self.text, reproducer, installed, back_end)
        with_tensorflow = "tensorflow" in (self.package, back_end, *self._modules)
        if with_tensorflow:
            self._needed.insert(0, "tensorflow")
        if self.package == "torch" and "numpy" in self.text:
            self._needed.append("numpy")  # PyTorch does not install NumPy, and uses it if it is there
        self.requirements = requirements_of(
            setup.installs, self._modules, self.text, with_tensorflow=with_tensorflow
        )
        if asked:
            own = subject_named(asked).modules
            self.requirements.unknown = [name for name in self.requirements.unknown if name not in own]

        self.versions = self._read_versions(report, reproducer.post)
        if not report.is_by_reporter(reproducer.post):
            # What someone else installs does not replace the versions that the reporter names.
            for name in self.requirements.installed.keys() & packages_in(report.posts[0]).keys():
                self.requirements.installed[name] = name
        if self.package not in _USE_A_GPU_UNASKED and "cuda" not in reproducer.body:
            self.versions.gpu = ""
        if self.package == "tensorflow":
            self._settle_keras()
        if self.package:
            self._free_what_must_move(subject_named(self.package))

    @property
    def dependencies(self) -> dict[str, str]:
        """From each name to its requirement. The package comes first, with its extras and no version."""
        installed, chosen = self.requirements.installed, {}
        if self.package:
            own = installed.get(self.package, "")
            chosen[self.package] = own[: own.find("]") + 1] or self.package
        for text in (*installed.values(), *self._needed, *self.requirements.inferred):
            chosen.setdefault(Requirement(text).name, text)
        return chosen

    def _use_back_end(self, back_end: str, code: str) -> None:
        through_tensorflow = re.compile(r"tensorflow\.(?=keras)|from tensorflow (?=import keras)")
        self.imports = [through_tensorflow.sub("", line) for line in self.imports]
        self._needed += ["keras", BACK_ENDS[back_end]]
        if not BACK_END_IN_CODE.search(code) and "KERAS_BACKEND" not in self.variables:
            self.variables["KERAS_BACKEND"] = back_end
            self.guesses.append(f"set KERAS_BACKEND to {back_end}, the back end that the report names")

    def _read_versions(self, report: Report, post: int) -> NamedVersions:
        """The opening post comes first, then the reporter's comments, and then the one with the script."""
        package = self.package or ""
        subject = subject_named(package) if package else None
        pin = self.requirements.installed.get(package, "")
        installed, implied = pin if "==" in pin else "", True
        if package == "tensorflow":
            installed = self.requirements.tensorflow
            implied = bool(self._modules & {"tensorflow", "keras", "tf_keras"})

        def read(number: int, title: str = "") -> NamedVersions:
            text = report.posts[number] + title
            return versions_in(text, subject, installed if number == post else "", implied=implied)

        versions = read(0, f"\n\n# {report.title}")
        comments = range(1, len(report.posts))
        own = list(filter(report.is_by_reporter, comments))[:_MOST_COMMENTS]
        # A comment with no known author may be the reporter's.
        unsigned = [number for number in comments[:_MOST_COMMENTS] if not report.authors[number]]
        for number in filter(None, dict.fromkeys([*own, post, *unsigned])):
            is_trusted = number in (*own, post) and not report.is_by_a_stranger(number)
            if package in versions.reported and not is_trusted:
                continue  # that person's Python and packages go with another machine
            later = read(number)
            versions.fill_from(later, package)
            failed = later.reported.get(package)
            is_about_it = number in own and (number == post or "```" not in report.posts[number])
            if failed and is_about_it and failed not in (versions.reported[package], *versions.also):
                versions.also.append(failed)
        if subject and not subject.cuda_table:
            versions.reported = {k: v for k, v in versions.reported.items() if k not in ("cuda", "cudnn")}
        return versions

    def _settle_keras(self) -> None:
        """Takes what a report says of Keras, when the search is along TensorFlow's releases."""
        versions, first = self.versions, version_key(_FIRST_WITH_KERAS)
        if version_key(versions.reported.get("tensorflow", _FIRST_WITH_KERAS)) < first:
            if "keras" in self._modules and "keras" not in self.requirements.installed:
                self.requirements.inferred.append("keras")
            return
        keras = versions_in(self.text, KERAS)
        if "keras" in keras.reported:
            versions.packages.setdefault("keras", keras.reported["keras"])
        # From 2.6 to 2.15, the two have the same numbers.
        if keras.worked and first <= version_key(keras.worked) < version_key("3"):
            versions.worked = versions.worked or minor_of(keras.worked)

    def _free_what_must_move(self, subject: Subject) -> None:
        """A pin of jaxlib on every release of JAX, or of Keras on every TensorFlow, would hide the change."""
        installed = self.requirements.installed
        for name in filter(None, (*subject.companions, subject.partner)):
            pinned = re.search(r"==([^,]+?)(?:\.\*)?(?:,|$)", installed.get(name, ""))
            if pinned and (
                name != subject.partner or version_key(pinned[1]) >= version_key(_FIRST_WITH_KERAS)
            ):
                installed[name] = name
                self.versions.packages[name] = pinned[1]
                guess = f"left {name} unpinned, as it changes with {subject.title}. Triage tries {pinned[1]}"
                self.versions.guesses.append(guess)
