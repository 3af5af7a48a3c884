import ast

from farm.explain.branches import branches_of, deciding_attributes, stored_attributes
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


def test_only_a_test_that_both_sides_reach_and_answer_differently_decides():
    units = Module(CODE).units.values()
    good, bad = (branches_of(units, lines) for lines in ({3, 4, 5, 6, 8, 10}, {3, 4, 5, 6, 7}))
    assert deciding_attributes(good, bad) == {"new_loop"}


def test_an_attribute_that_is_only_read_is_not_stored():
    assert stored_attributes(ast.parse("self.new_loop = ops.is_eager()").body) == {"new_loop"}
