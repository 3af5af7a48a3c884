"""Which releases a report may mean by the version that it names."""

from dataclasses import dataclass

from packaging.version import Version

from farm.execution.environments import Environments
from farm.model.cell import Cell
from farm.model.versions import minor_of, version_key
from farm.preparation.axes import nearest
from farm.triage.partner import Partner
from farm.triage.reading import Imported


@dataclass(frozen=True)
class ReportedReleases:
    versions: list[str]  # where to look for the symptom, likeliest first
    oldest: str | None = None  # the oldest version that the report can mean
    missing: str | None = None  # the build that was reported, if farm does not have it
    notes: tuple[str, ...] = ()

    def is_covered_by(self, failing: str) -> bool:
        """Whether a fix that comes after this version also comes after the report."""
        return self.oldest is not None and Version(failing) >= Version(self.oldest)


def releases_meant(environments: Environments, account: Imported) -> ReportedReleases:
    named, subject = account.versions, environments.catalog.subject
    releases = environments.catalog.candidates(subject.name, Cell("", subject.name))
    partner = Partner.of(environments, account)
    for_partner = partner.likeliest_release(account, releases) if partner else None
    written = named.reported.get(subject.name)
    if not written:
        if not (partner and for_partner):
            return ReportedReleases([])
        note = f"The report names no version of {subject.title}, so farm used {for_partner}"
        note += f", which goes with its {partner.subject.title}."
        return ReportedReleases([for_partner], for_partner, notes=(note,))

    release, missing = _nearest(written, releases), None
    oldest = minor_of(max([written, *named.also], key=version_key))
    patches = [each for each in releases if minor_of(each) == written]  # "2.16" may mean any of them
    versions = [release, *reversed(patches), *(_nearest(other, releases) for other in named.also)]
    if named.nightly and named.nightly in (each.version for each in environments.catalog.nightlies()):
        versions.insert(0, named.nightly)
        oldest = named.nightly
    elif named.approximate:
        # A nightly's bug is often older than the nightly, and fixed before its release.
        versions += [each for each in releases if Version(each) < Version(minor_of(release))][-1:]
        if minor_of(release) == minor_of(written):
            oldest = min(versions[-1], release, key=version_key)
        missing = named.nightly or f"a pre-release of {written}"
    elif release != written and not patches:
        missing = written
    if for_partner and Version(for_partner) > Version(release):
        versions.append(for_partner)  # the reported release may be too old for that partner
    return ReportedReleases(list(dict.fromkeys(versions)), oldest, missing)


def _nearest(written: str, releases: list[str]) -> str:
    later = (release for release in releases if Version(release) > Version(written))
    return nearest(written, releases) or next(later, releases[-1])
