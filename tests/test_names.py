import ast
from collections import Counter
from pathlib import Path

import farm


def test_no_two_classes_have_one_name():
    modules = (ast.parse(path.read_text()) for path in Path(farm.__file__).parent.rglob("*.py"))
    classes = (node for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, number in counts.items() if number > 1] == []
