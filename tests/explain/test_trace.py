from farm.explain.trace import Trace
from farm.explain.units import Module

CODE = b"""class Model:
    def loop(self):
        if self.built:
            self.check()
        if (eager()
                and self.new_loop):
            return slow()
        if self.legacy:
            return 0
        return fast()
"""


def branches(*lines):
    trace = Trace({"run.trace": "".join(f"line\tmodel.py\t{line}\n" for line in lines).encode()})
    return {name: ran for (_, name), ran in trace.branches("model.py", Module(CODE).units.values()).items()}


def test_only_a_test_that_was_reached_has_a_branch():
    assert branches(3, 4, 5, 6, 8, 10) == {"built": {True}, "new_loop": {False}, "legacy": {False}}
    assert branches(3, 4, 5, 6, 7) == {"built": {True}, "new_loop": {True}}
