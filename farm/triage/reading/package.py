"""Weighs which packages a report may be about. Runs check the choice later."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache

from farm.preparation.axes import nearest
from farm.subjects import packages, subject_named
from farm.subjects.keras import BACK_ENDS
from farm.subjects.packages import INDEPENDENT, KNOWN_PACKAGES, PackageFacts, as_package
from farm.triage.reading.flow import imports_one_of, reached_from
from farm.triage.reading.names import IMPORTS, aliases_of, module_of, third_party
from farm.triage.reading.posts import Post
from farm.triage.reading.report import Report
from farm.triage.reading.reproducer import Reproducer
from farm.triage.reading.requirements import ReportedRequirements
from farm.triage.reading.versions import packages_in
from farm.triage.reading.wording import affected

FactsOf = Callable[[str], PackageFacts]  # asks the index
ONE_FAMILY = frozenset(("tensorflow", "keras", "tf_keras"))

_MOST_NAMES = 8  # each may need a request to the index
_LEAST_WEIGHT = 5  # of a package that the script does not import
_FRAMEWORKS = ("tensorflow", "keras", "torch", "jax")
_REPOSITORY = re.compile(r"github\.com/[\w-]+/([\w.-]+)/(?:issues|pull|blob|commit|tree)")
_FRAME = re.compile(r"(?:site|dist)-packages[\\/]+(\w+)[\\/]")
_HEADING = r"(?m)^\W*(?i:python and |(?:<\w+>\W*)*output of \W*(?:\w+>)?)?"
_BACK_END = rf"\b(?:py)?({'|'.join(BACK_ENDS)}|tf)\b"
BACK_END_IN_CODE = re.compile(
    rf"""(?m)^[^#\n]{{0,100}}(?:KERAS_BACKEND['"]\]? ?[=,]|set_backend\() ?['"]{_BACK_END}"""
)
_BACK_END_IN_WORDS = re.compile(
    rf"(?i)back[ -]?end(?!\.\w)\W{{1,8}}(?:(?:is|to|set to)\W{{1,3}})?{_BACK_END}"
    rf"|{_BACK_END}\W{{1,3}}(?:as (?:the |a |my )?)?(?:keras )?back[ -]?end"
)


class ReportedPackages:
    """Without `facts_of`, a package is taken to exist if it is well known or the report names it."""

    def __init__(self, report: Report, posts: list[Post], asked: str | None, facts_of: FactsOf | None):
        self.report, self.asked = report, asked  # `asked` is from --package
        self._snippets = [snippet for post in posts for snippet in post.snippets]
        statements = (each for snippet in self._snippets if not snippet.inline for each in snippet.statements)
        code = {line.strip() for each in statements for line in each.text.split("\n")}
        lines = (line[:400] for line in report.posts[0].split("\n") if line.strip(" >") not in code)
        self.words = "\n".join([report.title, *lines])  # the opening post without its code
        self._title, self._text = report.title, report.posts[0]
        self._repository = "".join(map(as_package, _REPOSITORY.findall(report.source or "")))
        self._frames = _FRAME.findall(self.words)
        installs = ReportedRequirements([each for post in posts for each in post.setup.installs]).installed
        words = (*self._frames, *_REPOSITORY.findall(f"{report.source} {self.words}"))
        self._certain, self._versions = [*installs, *map(as_package, words)], packages_in(self.words)
        well_known = sorted(KNOWN_PACKAGES & set(map(as_package, set(re.findall(r"[\w-]+", self._text)))))
        self._named = list(dict.fromkeys([*self._certain, *self._versions, *well_known]))[:300]
        self.facts_of, self._is_assumed = cache(facts_of or self._assumed), facts_of is None

    def _assumed(self, package: str) -> PackageFacts:
        exists = package in (*KNOWN_PACKAGES, *self._named)
        return PackageFacts(tuple(packages.likely_modules(package)) if exists else ())

    def modules_of(self, package: str) -> Collection[str]:
        return self.facts_of(package).modules or packages.likely_modules(package)

    def provider_of(self, module: str) -> str | None:
        """The package that has this module. None if it seems to be the reporter's own file."""
        usual = packages.likely_names(module)
        is_a_file = re.search(rf"(?<!-packages[\\/])\b{module}\.py\b", self.words)
        named = [name for name in usual if name in (*self._certain, *self._versions, *KNOWN_PACKAGES)]
        for names in (named, [] if is_a_file else usual, self._named[:_MOST_NAMES]):
            if having := [name for name in names if module in self.facts_of(name).modules]:
                return max(having, key=lambda name: len(self.facts_of(name).versions))  # the one in wide use
        return None

    def _is_a_package(self, name: str) -> bool:
        """A word before a version may be any word, and the index has a package for most words."""
        facts, is_sure = self.facts_of(name), name in (*KNOWN_PACKAGES, *self._certain)
        if self._is_assumed:
            is_sure &= name != self._repository or name in KNOWN_PACKAGES
            return is_sure or bool(re.search(rf"(?m)^\W*{_either([name])}\W*(?:version\W*)?\d", self.words))
        return bool(facts.modules) and (is_sure or bool(nearest(self._versions[name], facts.versions)))

    def subject_names(self) -> frozenset[str]:
        """The modules and names by which a script is seen to use the likeliest package."""
        names = [statement.names for snippet in self._snippets for statement in snippet.statements]
        usual = {module_of(IMPORTS[name]) for each in names for name in each.needed if name in IMPORTS}
        used = third_party(usual.union(*(each.modules for each in names)))
        weights = self._weights({as_package(module): module for module in sorted(used)[:50]})
        likeliest = {each for each in used if weights[as_package(each)] == max(weights.values())}
        asked = set(self.modules_of(self.asked) if self.asked else ())
        modules = asked if asked & used else asked | likeliest  # a script may lack its import
        modules |= ONE_FAMILY if modules & ONE_FAMILY else set()
        return frozenset(modules | {name for name, line in IMPORTS.items() if module_of(line) in modules})

    def ranked(self, reproducer: Reproducer) -> list[str]:
        """The likeliest comes first."""
        # A script may lack the import of a module that the report's words name.
        lacking = (name for name in reproducer.undefined if f"{name}." in reproducer.body and len(name) > 3)
        modules = sorted(third_party(reproducer.all_modules))[:50]
        modules += sorted(name for name in lacking if re.search(rf"(?i)\b{name}\b|_{name}\b", self.words))[:3]
        imported = {name: module for module in modules if (name := self.provider_of(module))}
        if self._is_assumed and len(modules) == 1 and not imported and reproducer.modules:
            imported = {packages.likely_names(modules[0])[0]: modules[0]}
        # A script may reach the package through another one, or lack its imports.
        is_plain = bool(modules) and INDEPENDENT.issuperset(modules) and not reproducer.undefined
        companions = (each for name in imported for each in subject_named(name).companions)
        unreached = {*_FRAMEWORKS * is_plain, *companions}
        others = {name: packages.likely_modules(name)[0] for name in self._named if name not in unreached}
        weights = self._weights(others | imported)
        nodes, title = reproducer.nodes, set(re.findall(r"\w{4,}", self._title))
        joined = self._title.lower().replace(" ", "")  # a title may spell out the name of a class
        for name, module in imported.items():
            is_used_last = nodes[-1] in reached_from(imports_one_of([module]), nodes) and name != "numpy"
            taken = re.findall(r"\w+", " ".join(_uses_of(module, reproducer.body)))
            is_named = not title.isdisjoint(taken) or any(len(w) > 8 and w.lower() in joined for w in taken)
            weights[name] += 8 + is_used_last + 4 * is_named
        least = max([_LEAST_WEIGHT * (not reproducer.undefined), *(each / 2 for each in weights.values())])
        ranked = [name for name, weight in weights.most_common() if name in imported or weight >= least]
        return [name for name in ranked[:_MOST_NAMES] if name in imported or self._is_a_package(name)]

    def _weights(self, modules: Mapping[str, str]) -> Counter[str]:
        """What the words say for each package. `modules` has one module of each."""
        weights = Counter(dict.fromkeys(modules, 0))
        headings: dict[str, int] = {}  # where a form asks for its version
        rows: dict[str, int] = {}  # where a list gives its version
        for name, module in sorted(modules.items()):
            words = _either((name, module, subject_named(name).title))
            either = _either((name, module, *aliases_of(module, self._text)))
            weights[name] += 50 * (name == self._repository) + 7 * (f"/{name}/blob/" in self.words)
            weights[name] += 10 if re.search(words, self._title) else 6 * bool(re.search(either, self._title))
            weights[name] += 7 * (module in self._frames[:1]) + (module in self._frames)
            weights[name] += min(len(re.findall(words, self.words)), 3)
            weights[name] += 2 * bool(re.search(rf"{words}\W{{1,30}}(?:version\W+)?v?\d+\.\d", self.words))
            if found := re.search(rf"{_HEADING}(?:{words}|{either})[^\d\n]{{1,16}}(?i:version)", self.words):
                headings[name] = found.start()
            if found := re.search(rf"(?m)^\W*{words}(?: *:| {{2}}) *\d", self.words):
                rows[name] = found.start()
        is_alphabetical = len(rows) > 1 and list(rows.values()) == sorted(rows.values())
        for places, weight in ((headings, 14), (rows, 0 if is_alphabetical else 8)):
            weights.update(dict.fromkeys(sorted(places, key=places.__getitem__)[:1], weight))
        return weights


def _either(words: Iterable[str]) -> str:
    spelled = "|".join(re.sub(r"[\W_]", "[-_.]", word) for word in words)
    return rf"(?<![\w.-])(?i:{spelled})(?![\w-])"


def _uses_of(module: str, code: str) -> list[str]:
    """The parts of the code that name what it takes from a module."""
    names = "|".join([module, *aliases_of(module, code)])
    return re.findall(rf"\bfrom {module}\b[\w.]* import .*|(?<![\w.])(?:{names})\.[\w.]+", code)


def back_end_of(reproducer: Reproducer, variables: Mapping[str, str], text: str) -> str | None:
    """None if the script does not use Keras. `variables` are those that the report's commands set."""
    if "keras" not in reproducer.modules and not any("keras" in line for line in reproducer.imports):
        return None
    named = [*reversed(BACK_END_IN_CODE.findall(reproducer.body)), variables.get("KERAS_BACKEND")]
    if not re.search(r"\b(?:tf|tensorflow)(?:\.| import )keras", reproducer.body):
        named += re.findall(rf"keras[\\/]src[\\/]backend[\\/]{_BACK_END}", text)
        lines = re.sub(r"(?i)(back ?end[*:]{0,3})\n\s*", r"\1: ", text).split("\n")  # a form's field
        clauses = (clause for line in lines if "end" in line.lower() for clause in affected(line[:400]))
        named += [(each[1] or each[2]).lower() for each in map(_BACK_END_IN_WORDS.search, clauses) if each]
    chosen = next(filter(None, named), None)
    return chosen if chosen in BACK_ENDS else "tensorflow"
