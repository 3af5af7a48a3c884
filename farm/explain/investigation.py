"""The runs of one explanation: a trace of each side, and then swaps until one of them cures."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

from farm.execution.runner import Runner
from farm.explain.changes import SIDES, Change, Comparison, Side
from farm.explain.cure import CureSearch
from farm.explain.native import changed_data, native_failure, with_other_compiled_code
from farm.explain.sources import version_of
from farm.explain.suspects import Suspects
from farm.explain.swaps import Swap
from farm.explain.trace import Trace
from farm.model.cell import Lock
from farm.model.errors import could_not_run
from farm.model.explanation import ChangedCode, Explanation, noted
from farm.model.overlay import Overlay
from farm.model.units import count, listing
from farm.model.verdict import Likeness, Result
from farm.model.versions import version_key
from farm.search.judge import Difference

_log = logging.getLogger(__name__)
FIRST_TRIALS = 16  # in the packages that the script names, before blame is asked
TRIALS = 40  # for each wider circle of suspects


class Investigation:
    def __init__(
        self, runner: Runner, difference: Difference, locks: dict[Side, Lock], comparison: Comparison
    ) -> None:
        self._runner, self._difference, self._locks, self.comparison = runner, difference, locks, comparison
        self._traced = self._trace()
        self._traces = {side: _trace_of(result) for side, result in self._traced.items()}
        signature = self._traced["bad"].judgement.signature
        symptom = f"{difference.symptom} {signature.text if signature else ''}"
        self._suspects = Suspects(comparison, self._traces, runner.scenario.code, symptom)
        self._search = CureSearch(self._ask, self._suspects.related, runner.width)

    def _trace(self) -> dict[Side, Result]:
        runner, found = self._runner, {}
        locks = [self._locks[side].with_overlay(Overlay(traces=True)) for side in SIDES]
        for side, results in zip(SIDES, runner.results(locks), strict=True):
            if (result := results[-1]).verdict == "error":
                raise could_not_run(result.cell.label, result.judgement.reason)
            found[side] = replace(result, run=runner.store.with_output(result.run))
        return found

    def attempt(self, host: Side, overlays: Sequence[Overlay]) -> list[Likeness]:
        return list(self._difference.like_each([self._lock(host, overlay) for overlay in overlays]))

    def _lock(self, host: Side, overlay: Overlay) -> Lock:
        return self._locks[host].with_overlay(overlay) if overlay.edits else self._locks[host]

    def _swap(self, donor: Side, changes: Collection[Change]) -> Swap:
        return Swap(self.comparison, donor, changes, self._suspects.methods)

    def _ask(self, sets: Sequence[frozenset[Change]]) -> list[Likeness]:
        first = (min(each, key=lambda change: -self._suspects.score(change)).name for each in sets)
        names = (
            name + (f" and {len(each) - 1} more" if len(each) > 1 else "")
            for name, each in zip(first, sets, strict=True)
        )
        with self._runner.progress.doing(f"swapping {'; '.join(names)}"):
            return self.attempt("bad", [self._swap("good", each).overlay for each in sets])

    def package_of(self, change: Change) -> str:
        return self.comparison.trees["bad"].packages[change.bad]

    def _among(self, changes: Sequence[Change], packages: Collection[str]) -> list[Change]:
        owners = self.comparison.trees["good"].packages
        return [
            each for each in changes if self.package_of(each) in packages or owners[each.good] in packages
        ]

    # The search

    def first_cure(self) -> list[Change] | None:
        """A cure shows which package it is, so a quick one saves the runs of blame."""
        packages = {*self.comparison.trees["bad"].packages.values()}
        named = {self._locks["bad"].cell.package, *filter(self._suspects.names_package, packages)}
        return self._cure(self._among(self._suspects.likely(), named), FIRST_TRIALS)

    def cure_in(self, packages: Collection[str]) -> list[Change] | None:
        suspects = self._suspects
        if cure := self._cure(self._among(suspects.likely(), packages), TRIALS):
            return cure
        wider = suspects.everything(packages)
        # A large package has many changes that cannot run, and each costs runs. Few are worth it here.
        trials = FIRST_TRIALS if wider is None else TRIALS
        return self._cure(self._among(wider or suspects.near(), packages), trials)

    def _cure(self, suspects: Sequence[Change], trials: int) -> list[Change] | None:
        for each in suspects[:TRIALS]:
            _log.debug("suspect (score %.1f): %s in %s", self._suspects.score(each), each.name, each.bad)
        cure = (
            self._search.find(suspects, trials, self._suspects.rebased_classes(suspects))
            if suspects
            else None
        )
        if not cure:
            return None
        # What came along for a function may be the whole cure, such as a new method that overrides another.
        brought = [
            each
            for each in self._swap("good", cure).brought
            if each.unit.scope
            or each.bad not in {c.bad for c in cure}
            or self._suspects.is_named_by_the_script(each)
        ]
        if brought and self._ask([frozenset(brought)]) == ["pass"]:
            return self._search.smallest(brought)
        return cure

    # The answer

    def verified(self, blank: Explanation, cure: Sequence[Change]) -> Explanation:
        swap = self._swap("good", cure)
        cured, broken = self._lock("bad", swap.overlay), self._lock("good", self._swap("bad", cure).overlay)
        self._difference.prepare([broken], [cured])
        if self._difference.surely_like(cured) != "pass":
            names = listing([each.name for each in cure])
            return noted(blank, f"Swapping {names} seemed to help, but the symptom came back in later runs.")
        answer = (self._difference.quickly_like or self._difference.like)(broken)
        return replace(
            self.about(blank, self.package_of(cure[0])),
            conclusion="found",
            functions=tuple(map(self._code, cure)),
            needed=tuple(self._code(each) for each in swap.brought if each.unit.kind != "import"),
            breaks_good={"fail": True, "pass": False}.get(answer),
        )

    def about(self, blank: Explanation, package: str) -> Explanation:
        good, bad = (version_of(package, self._locks[side]) for side in SIDES)
        return replace(blank, package=package, good_version=good, bad_version=bad)

    def _code(self, change: Change) -> ChangedCode:
        packages = {side: self.comparison.trees[side].packages[change.path(side)] for side in SIDES}
        versions = {side: version_of(packages[side], self._locks[side]) or "" for side in SIDES}
        oldest_first = sorted(
            SIDES, key=lambda side: (version_key(self._locks[side].cell.version), version_key(versions[side]))
        )
        diff = self.comparison.diff(change, {side: versions[side] for side in oldest_first})
        kind = change.unit.kind if change.unit.kind in ("function", "class") else "statement"
        return ChangedCode(change.bad, change.name, diff, kind, packages["bad"])

    def without_a_cure(self, blank: Explanation, packages: Sequence[str]) -> Explanation:
        """Blame has shown that the cause is in these packages. It is `native` if nothing else is left."""
        blank, suspects = self.about(blank, packages[0]), self._suspects
        failure = native_failure(self._traced["bad"], self.comparison, self._traces["bad"])
        if failure:
            blank = replace(blank, op=failure.op, source=failure.source)
        everything = suspects.everything(packages)
        likely = self._among(suspects.likely(), packages)
        needed = likely if failure else self._among(everything or suspects.near(), packages)
        harmless = self._search.harmless
        left = [each for each in needed if each not in harmless]
        unsure = left
        if failure and failure.is_direct:
            unsure = [
                each
                for each in left
                if suspects.is_in_the_failure(each) or suspects.is_named_by_the_script(each)
            ]
        swapped = [each for each in needed if each not in left]
        compiled = with_other_compiled_code(self.comparison, packages)
        data = [] if failure and failure.is_direct else changed_data(self.comparison, self._traces, packages)
        unreadable = suspects.unreadable(packages, only_used=everything is None)
        doubts = {
            f"These could not be tested, so they are not ruled out: {_names(unsure)}.": unsure,
            "The changes could not all be swapped in one run.": not unsure
            and not self._search.ask.rules_out(frozenset(swapped)),
            f"Data files differ too, and farm does not swap those: {listing(data, 4)}.": data,
            f"farm's own Python cannot read {listing(unreadable, 4)}. Run farm on a newer one.": unreadable,
            "The package has too many changes to swap all the code that runs at import.": not failure
            and everything is None,
            "No compiled file differs, so the cause is not native code either.": not compiled,
        }
        tried = (
            f"The symptom stays with the good version of {count(len(swapped), 'change')} in the Python code"
        )
        if reasons := [reason for reason, holds in doubts.items() if holds]:
            return noted(blank, *([f"{tried}."] if swapped else []), *reasons)
        evidence = f"{tried}, and" if swapped else "No Python code that ran has changed, and"
        notes = [f"{evidence} the compiled files of {listing(compiled)} differ."]
        if left:
            notes.append(f"These could not be tested, and are not on the failure's stack: {_names(left)}.")
        return noted(replace(self.about(blank, compiled[0]), conclusion="native"), *notes)


def _names(changes: Sequence[Change]) -> str:
    return listing([f"{each.name} in {each.bad.rpartition('/')[2]}" for each in changes], 4)


def _trace_of(result: Result) -> Trace:
    outcome = result.run.outcome
    return Trace(outcome.saved, was_cut_off=outcome.signal is not None)
