"""What a scenario gets from the host and must not publish: the variables of --env, and private settings."""

import os
from dataclasses import replace

from farm.config.settings import Settings
from farm.model.digest import digest
from farm.model.errors import InputError
from farm.model.scenario import Scenario
from farm.privacy.scenarios import secrets_on_the_host
from farm.store.database import Store


def with_variables(scenario: Scenario, settings: Settings, store: Store) -> Scenario:
    """Add the variables of --env, and the private values among them and in its project and data."""
    values = {name: _value_of(name) for name in sorted(settings.env)}
    passed = {name: digest(store.salt(), value) for name, value in values.items()}
    scenario = replace(scenario, passed=passed, passed_values=values)
    folder = settings.project if scenario.project else None
    secrets, _ = secrets_on_the_host(scenario, folder, settings.package)
    store.keep_out(secrets)
    return replace(scenario, secrets=tuple(secrets))


def _value_of(name: str) -> str:
    if name not in os.environ:
        raise InputError(f"--env {name}: that variable is not set", f"run `export {name}=...` first")
    try:
        return os.fsencode(os.environ[name]).decode()
    except UnicodeDecodeError:
        cause = f"--env {name}: its value is not text in UTF-8"
        raise InputError(cause, "pass it as a file, with --data") from None
