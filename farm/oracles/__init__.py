"""What counts as the symptom: from a run to a verdict. Nothing here does I/O."""

from farm.oracles import endings, exceptions, growth
from farm.oracles.oracle import Oracle
from farm.oracles.values import reported

# From the `kind` in a header's `symptom` or `accept` to what finds it. A new kind is one file and one row.
ORACLES: dict[str, Oracle] = {
    "exception": exceptions.Exceptions(),
    "crash": endings.Endings(),
    "oom": endings.Endings(),
    "timeout": endings.Endings(),
    "exit": endings.Endings(),
    "output": exceptions.TextInOutput(),
    "growth": growth.Growing(),
    "value": reported.ReportedValue(),
}
