"""The ranges of versions that an answer suggests. They are only proposals until they have been run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.version import Version

from farm.model.finding import Culprit, Finding, Purpose
from farm.model.slowdowns import on_the_newest, slowdowns
from farm.model.versions import in_order, is_nightly, minor_of, version_key
from farm.search.axis import Axis

Requirements = tuple[str, ...]
_MOST_EXCLUDED = 3  # with more `!=` than this, a bound is easier to read
_ORDER = (">=", "!=", "<", "<=")


@dataclass(frozen=True)
class GoodRange:
    """The newest releases on which a search saw the script do well."""

    purpose: Purpose
    specifier: str
    newest: str  # the newest good release that was tested
    bad: str  # the bad release that is nearest to the range


def good_range(finding: Finding, axis: Axis) -> GoodRange | None:
    """None unless the search has both good and bad releases."""
    is_good = _judged(finding)
    by_values = any(point.group is not None for point in finding.points)
    good, bad = ([version for version in is_good if is_good[version] == wanted] for wanted in (True, False))
    if not good or not bad:
        return None
    newest = good[-1]
    earlier = [version for version in bad if version_key(version) < version_key(newest)]
    later = bad[len(earlier) :]
    clauses = []
    odd = _odd_releases(is_good, axis.releases, newest)
    if earlier and by_values and is_good[next(iter(is_good))] and len(odd) <= _MOST_EXCLUDED:
        clauses += [f"!={version}" for version in odd]
    elif earlier:
        clauses.append(f">={_first_after(earlier[-1], good)}")
    if later:
        # A patch that was not tested is taken to be like its minor. The run of the remedy checks that.
        clauses.append(below(_first_after(newest, in_order([*axis.main, *later])), newest))
    purpose: Purpose = "avoid" if later else "fix"
    if by_values:
        purpose = "usual values" if earlier else "earlier values"
    return GoodRange(purpose, ",".join(clauses), newest, later[0] if later else earlier[-1])


def _judged(finding: Finding) -> dict[str, bool]:
    """Whether each tested release is good, oldest first."""
    points = [each for each in finding.points if each.verdict != "skip" and not is_nightly(each.version)]
    if finding.metric:
        return _by_speed(finding, [point.version for point in points if point.estimate is not None])
    groups = {point.version: point.group for point in points}
    if any(group is not None for group in groups.values()):
        usual = _usual_group(groups, finding.versions)
        return {version: group is not None and group == usual for version, group in groups.items()}
    return {point.version: point.verdict == "pass" for point in points}


def _by_speed(finding: Finding, versions: Sequence[str]) -> dict[str, bool]:
    """A release is bad while a slowdown before it has not been made up for. One in doubt is left out."""
    left = slowdowns(finding)
    if (newest := on_the_newest(finding)) and newest.is_disputed:
        return {}  # an upgrade may be the remedy, or may be none
    return {
        version: version not in left or not left[version].is_slow_by_steps
        for version in versions
        if version not in left or not left[version].is_disputed
    }


def _usual_group(groups: dict[str, int | None], versions: Sequence[str]) -> int | None:
    """The values that most releases give. New values count only against those of a single release."""
    sizes = Counter(groups.values())
    for low, high in pairwise(groups):
        if groups[low] == groups[high]:
            sizes[groups[low]] += len(between(low, high, versions))
    del sizes[None]
    if not sizes:
        return None
    order = list(groups.values())
    newest = order[-1]
    is_new = set(order[order.index(newest) :]) == {newest}
    older = {group: size for group, size in sizes.items() if group != newest}
    if is_new and older and (max(older.values()) > 1 or sizes[newest] <= 2):
        return max(reversed(older), key=older.__getitem__)
    return max(reversed(sizes), key=sizes.__getitem__)


def _odd_releases(is_good: dict[str, bool], releases: Sequence[str], newest: str) -> list[str]:
    """Those before `newest` that are bad, or that lie next to a bad one and were not tested."""
    odd = {version for version in is_good if not is_good[version]}
    for low, high in pairwise(is_good):
        if not (is_good[low] and is_good[high]):
            odd.update(between(low, high, releases))
    return [version for version in in_order(odd) if version_key(version) < version_key(newest)]


def between(low: str, high: str, versions: Iterable[str]) -> list[str]:
    return [each for each in versions if version_key(low) < version_key(each) < version_key(high)]


def _first_after(version: str, versions: Iterable[str]) -> str:
    return next(each for each in versions if version_key(each) > version_key(version))


def below(release: str, last_good: str) -> str:
    """The bound as people write it: `<3` for 3.0.0, and `<2.16` if 2.16.1 is the first of its minor."""
    new, old = Version(release), Version(last_good)
    if new.epoch or minor_of(release) == minor_of(last_good):
        return f"<{release}"
    return f"<{new.major}" if new.major != old.major and not new.minor else f"<{minor_of(release)}"


def ways_around(culprit: Culprit, releases: Sequence[str]) -> list[str]:
    """Requirements that keep the bad versions of a culprit away, the loosest first."""
    name, good, bad = culprit.package, culprit.good, culprit.bad
    if good is None:
        return []  # no requirement can forbid a package
    if bad is None:
        return [name, f"{name}=={good}"]
    if version_key(good) > version_key(bad):
        return [f"{name}>={culprit.after or good}", f"{name}>={culprit.after or good},<={good}"]
    last_good = culprit.before or good
    *suspects, newest = [
        each for each in in_order([*releases, bad]) if version_key(each) > version_key(last_good)
    ]
    ways = [name + below(next(iter(suspects), newest), last_good)]
    if newest != bad:  # the newest release may have a fix
        excluded = ",".join(f"!={each}" for each in suspects)
        ways.insert(0, name + (excluded if len(suspects) <= _MOST_EXCLUDED else f">={newest}"))
    return ways


def merged(*groups: Iterable[str]) -> Requirements:
    """One requirement for each package, without an upper bound that another makes needless."""
    clauses: dict[str, list[Specifier]] = {}
    for requirement in (Requirement(text) for group in groups for text in group):
        clauses.setdefault(requirement.name, []).extend(requirement.specifier)
    return tuple(name + _joined(each) for name, each in clauses.items())


def _joined(clauses: Sequence[Specifier]) -> str:
    if exact := [each for each in clauses if each.operator == "=="]:
        return ",".join(sorted(set(map(str, exact))))
    ordered = sorted(set(clauses), key=lambda each: (version_key(each.version.rstrip(".*")), each.operator))
    upper = [each for each in ordered if each.operator in ("<", "<=")]
    kept = [each for each in ordered if each not in upper[1:]]
    return ",".join(map(str, sorted(kept, key=lambda each: _ORDER.index(each.operator))))
