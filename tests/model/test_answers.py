"""An answer has the keys and the types that its TypedDict declares."""

import msgspec

from farm.model.answers import FindingJson
from farm.model.cell import Cell
from farm.model.finding import Blame, Culprit, Finding, Point, RuledOut, Transition
from farm.model.signature import Signature


def test_a_finding_and_all_that_it_holds_have_their_declared_types():
    blame = Blame("case", Cell("2.0"), Cell("2.1"), "found", (Culprit("numpy", "1", "2"),), notes=("a note",))
    step = Transition("main", "2.0", "2.1", "slower", interval=(1.5, 2.5), reproduce=("a", "b"), blame=blame)
    point = Point("2.1", "fail", signature=Signature("crash", "SIGSEGV"), runs=("id",), interval=(1.0, 2.0))
    rates = RuledOut(0.99, 0.2, {"2.0": 0.2}, 1, 0.2)
    finding = Finding(
        "case", "numpy", "cpu", "bug", "changes", (), (point,), (step,), cell=Cell("2.0"), ruled_out=rates
    )
    answer = finding.to_json()
    assert msgspec.json.decode(msgspec.json.encode(answer), type=FindingJson) == answer
