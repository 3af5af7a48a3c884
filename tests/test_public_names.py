import importlib
import inspect
import pkgutil

import farm


def test_a_package_does_not_replace_the_function_of_the_same_name():
    for module in pkgutil.iter_modules(farm.__path__, "farm."):
        if module.ispkg:
            importlib.import_module(module.name)
    assert [name for name in farm.__all__ if not inspect.isfunction(getattr(farm, name))] == ["FarmError"]
