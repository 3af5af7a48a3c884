"""The store in the formats that other tools read."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import IO, Any, cast

from farm.model.errors import InputError, suggestion
from farm.model.verdict import Result
from farm.report import rows
from farm.report.junit import junit
from farm.report.public import Public
from farm.report.records import Records, gather
from farm.report.summary import summary_markdown
from farm.report.text import one_line
from farm.store.database import Store
from farm.store.news import MatrixNews
from farm.store.overview import every_script, metric_names, value_columns, values_by_run


class Export:
    """CSV, JSON and Parquet hold every run. JUnit and Markdown hold the current state of each scenario."""

    def __init__(
        self, store: Store, scenarios: Sequence[str] = (), *, last: bool = False, indexes: Iterable[str] = ()
    ) -> None:
        """`scenarios` narrows it to these names, and `last` to the environments of the last matrix."""
        self._store, self._public = store, Public(store, indexes)
        stored = {scenario.name: scenario for scenario in store.scenarios()}
        for name in scenarios:
            if name not in stored:
                remedy = suggestion(name, stored) if stored else "run it first"
                raise InputError(one_line(f"no results are stored for {name!r}", 250), one_line(remedy, 250))
        self._scenarios = {
            name: each
            for name, each in stored.items()
            if not scenarios or name in scenarios or each.plain_name in scenarios
        }
        self._cells = None
        if last:
            entries = [entry for matrix in store.matrices(1) for entry in matrix.value]
            self._cells = {(entry.scenario, entry.cell) for entry in entries}
            names = {entry.scenario for entry in entries}
            self._scenarios = {name: each for name, each in self._scenarios.items() if name in names}
            if scenarios and not self._scenarios:  # an empty JUnit report would read as a success
                raise InputError("the last matrix has none of these scenarios", "drop --last, or run them")
        self._whole = not (scenarios or last)

    def write(self, form: str, out: IO[bytes]) -> None:
        if form == "json":
            out.writelines(rows.as_json(self._records()))
        elif form == "junit":
            out.write(junit(self._each_scenario(), self._public))
        elif form == "markdown":
            text = summary_markdown(self._each_scenario(), MatrixNews(self._store), self._public)
            out.write(text.encode(errors="replace"))
        elif form == "csv":
            self._csv(out)
        else:
            self._parquet(out)

    def _wanted(self, name: str, result: Result) -> bool:
        return self._cells is None or (name, result.cell) in self._cells

    def _results(self) -> Iterator[tuple[str, Result]]:
        for scenario in every_script(self._store):
            current = self._scenarios.get(scenario.name)
            if current and (self._cells is None or scenario.digest == current.digest):
                for result in self._store.results(scenario.name, scenario.digest):
                    if self._wanted(scenario.name, result):
                        yield scenario.digest, result

    @cached_property
    def _values(self) -> dict[str, dict[str, rows.RunRecord]]:
        return {name: values_by_run(self._store, name) for name in self._scenarios}

    def _records(self) -> Iterator[rows.RunRecord]:
        for script, result in self._results():
            values = self._values[result.scenario].get(result.run.id)
            yield rows.record(self._public.of(result.scenario).result(result), script, values)

    def _each_scenario(self) -> Iterator[Records]:
        for name, scenario in self._scenarios.items():
            records = gather(self._store, scenario, self._public)
            wanted = [result for result in records.results if self._wanted(name, result)]
            rest = [result for result in records.results if not self._wanted(name, result)]
            yield replace(records, results=wanted, earlier=[*records.earlier, *rest])

    def _csv(self, out: IO[bytes]) -> None:
        names = [
            self._public.of(name).text(metric)
            for name in self._scenarios
            for metric in metric_names(self._store, name)
        ]
        text = cast(IO[str], codecs.getwriter("utf-8")(out, "replace"))
        columns = rows.metric_columns(names)
        columns += max(map(value_columns, self._values.values()), default=[])
        rows.write_csv(self._records(), columns, text)

    def _parquet(self, out: IO[bytes]) -> None:
        import pandas as pd

        from farm.store.frames import results_frame

        frame, public = results_frame(self._store), self._public
        if not self._whole:
            wanted = {(result.run.id, result.scenario) for _, result in self._results()}
            keep = [pair in wanted for pair in zip(frame["id"], frame["scenario"], strict=True)]
            frame = frame[pd.Series(keep, dtype=bool)].reset_index(drop=True)
        for column in ("reason", "signature"):
            rows: list[Any] = list(zip(frame["scenario"], frame["verdict"], frame[column], strict=True))
            clean = {row: public.of(row[0]).reason(*row[1:]) for row in set(rows) if isinstance(row[2], str)}
            frame[column] = pd.array([clean.get(row) for row in rows], dtype="string")
        for column in frame.columns.intersection(["benchmark", "unit", "problem"]):
            pairs: list[Any] = list(zip(frame["scenario"], frame[column], strict=True))
            hidden = {
                pair: public.of(pair[0]).printed(pair[1]) for pair in set(pairs) if isinstance(pair[1], str)
            }
            frame[column] = pd.array([hidden.get(pair) for pair in pairs], dtype="string")
        frame["scenario"] = frame["scenario"].astype(object).map(public.text).astype("category")
        out.write(frame.rename(columns=public.text).to_parquet(index=False))
