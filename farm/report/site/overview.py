"""Redraws the scenarios that changed, and then the overview and the data of the whole site."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from markupsafe import Markup
from msgspec import DecodeError, json

from farm.model.errors import HostError
from farm.report import rows
from farm.report.grid import Labels
from farm.report.site.folder import STATE, Folder, run_page, slug
from farm.report.site.html import HERE, Templates
from farm.report.site.lost_results import lost_results
from farm.report.site.redraw import redraw
from farm.report.site.regressions import FEED, PAGE, ListedRegression, atom_feed, by_size
from farm.report.site.run_page import RunPages, is_inline
from farm.report.site.summary import Summary, site_grids
from farm.report.status import STATES
from farm.store.database import MatrixEntry, Store
from farm.store.news import MatrixNews

MOST_ROWS = 6  # of one scenario in the overview's grids
MOST_CHARTS = 4
_STATIC = ("farm.css", "farm.js", "farm.svg")
_TOP_FILES = ("index.html", "runs.csv", "runs.json", *_STATIC)


def build(store: Store, top: Folder, version: str, revisions: dict[str, str], indexes: Iterable[str]) -> None:
    scenarios = sorted((each for each in store.scenarios() if each.name in revisions), key=is_inline)
    folders = {scenario.name: Folder(top.path / slug(scenario.name)) for scenario in scenarios}
    top.refuse_if_foreign(_TOP_FILES)
    for folder in folders.values():
        folder.refuse_if_foreign()
    summaries = {name: _saved_summary(folder, revisions[name]) for name, folder in folders.items()}
    if top.version == version and top.is_whole() and all(summaries.values()):
        return
    stale = [scenario for scenario in scenarios if not summaries[scenario.name]]
    slugs = {folder.path.name for folder in folders.values()}
    gone = [Folder(top.path / name) for name in top.children if name not in slugs]
    gone = [folder for folder in gone if (folder.path / STATE).exists()]
    files = {folder.path.name: folder.files for folder in (*gone, *(folders[each.name] for each in stale))}
    if lost := lost_results(store, [folder.path.name for folder in gone], files):
        raise HostError(
            f"the site in {top.path} was not changed, because it shows results of {lost[0]} "
            f"that {store.path} does not have",
            "restore the database that it was written from, move the site away, "
            "or choose another folder with farm report --out",
        )

    for folder in gone:
        folder.remove()
    indexes = list(indexes)
    pages = RunPages(store, indexes)
    top.begin()
    for name in _STATIC:
        top.write(name, (HERE / "static" / name).read_bytes())
    redraw(pages, indexes, top.path, {scenario.name: revisions[scenario.name] for scenario in stale})
    for name in (scenario.name for scenario in stale):
        summaries[name] = _saved_summary(Folder(folders[name].path), revisions[name])
    listed = list(filter(None, summaries.values()))
    _write_data(top, listed)
    regressions = by_size(each for summary in listed for each in summary.regressions)
    if benchmarked := max((summary.benchmarked for summary in listed), default=""):
        top.write(PAGE, pages.templates.render(PAGE, regressions=regressions))
        salt = "".join(each.value for each in store.documents("salt", str))  # only its hash is published
        top.write(FEED, atom_feed(regressions, salt, benchmarked))
    top.write("index.html", _overview(store, pages.templates, listed, regressions, top.path))
    top.finish(version, children=(summary.slug for summary in listed))


def _saved_summary(folder: Folder, revision: str) -> Summary | None:
    if folder.version == revision and folder.is_whole():
        with suppress(DecodeError):
            return json.decode(folder.summary, type=Summary)
    return None


def _overview(
    store: Store, html: Templates, summaries: list[Summary], regressions: list[ListedRegression], out: Path
) -> str:
    def page_of(entry: MatrixEntry) -> str | None:
        """None for a run of an earlier script."""
        page = f"{slug(entry.scenario)}/{run_page(entry.run)}"
        return page if (out / page).exists() else None

    states, news = Counter(summary.status.state for summary in summaries), MatrixNews(store)
    return html.render(
        "overview.html",
        summaries=summaries,
        open_regressions=[each for each in regressions if each.is_open],
        states={state: states[state] for state in STATES if states[state]},
        tables=list(site_grids(summaries, MOST_ROWS)),
        news=news,
        label=Labels(entry.cell for entry in news.entries),
        page_of=page_of,
        charts=_charts(summaries, out),
        slug=slug,
        runs=sum(summary.runs for summary in summaries),
        newest=max((summary.newest for summary in summaries), default=""),
        subjects=list(dict.fromkeys(package for summary in summaries for package in summary.packages)),
    )


def _charts(summaries: list[Summary], out: Path) -> list[tuple[Summary, Markup]]:
    """A few of the scenarios' own timing charts, those of benchmarks first."""
    timed = [(summary, summary.timing) for summary in summaries if summary.timing]
    charts = []
    for summary, _ in sorted(timed, key=lambda pair: (not pair[1].alone, pair[1].wide))[:MOST_CHARTS]:
        svg = (out / summary.slug / "usage-1.svg").read_text(encoding="utf-8")
        charts.append((summary, Markup(svg.replace('<a href="runs/', f'<a href="{summary.slug}/runs/'))))
    return charts


def _write_data(top: Folder, summaries: list[Summary]) -> None:
    """Joined from the scenarios' own files, so that one more run does not read the whole store."""
    paths = [top.path / summary.slug for summary in summaries]
    inside = slice(len(rows.JSON_START), -len(rows.JSON_END))
    batches = ((path / "runs.json").read_bytes()[inside] for path in paths)
    with top.open("runs.json", "wb") as file:
        file.writelines(rows.json_chunks(batches))
    metrics = sorted({name for summary in summaries for name in summary.metrics})
    with top.open("runs.csv", "w") as file:
        rows.merge_csv(map(_csv_lines, paths), metrics, file)


def _csv_lines(folder: Path) -> Iterator[str]:
    with (folder / "runs.csv").open(encoding="utf-8", newline="") as file:
        yield from file
