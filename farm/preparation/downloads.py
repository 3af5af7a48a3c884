"""--allow-downloads: one run with the network fills the caches, and all other runs only read them."""

import os
import secrets
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from farm.cache.entries import DOWNLOADS, Cache, Entry, walk
from farm.config.settings import Settings
from farm.execution.plans import Request
from farm.execution.runner import open_runner
from farm.model.digest import digest
from farm.model.errors import HostError, InputError, Untestable
from farm.model.project import Data
from farm.model.scenario import Scenario
from farm.model.units import format_size
from farm.oracles.signatures import signature_of
from farm.preparation.copies import downloads_label
from farm.preparation.selection import cells_of
from farm.sandbox.interface import SCRATCH
from farm.sandbox.request import CACHES
from farm.store.database import Store
from farm.system.control import Control, Progress

DOWNLOAD_SECONDS = 1800
_AUTHORITIES = ".certificates.pem"
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY", "HF_ENDPOINT")
_NOT_DOWNLOADS = (
    ".keras/keras.json",
    ".cache/huggingface/token",
    ".cache/huggingface/xet",
    ".cache/huggingface/hub/.locks",
)


def with_downloads(
    scenario: Scenario, settings: Settings, store: Store, progress: Progress, stack: ExitStack
) -> Scenario:
    """The caches stay on the disk until `stack` closes."""
    cache = Cache(settings.cache, settings.cache_size, Control(progress))
    label, start = downloads_label(scenario.name), f"{DOWNLOADS}{digest(scenario.digest, settings.package)}"
    earlier = [entry for entry in cache.entries() if entry.label == label]
    # An entry with notes comes from a run that failed, and so it may lack something.
    whole = [each.key for each in earlier if each.key.startswith(start) and not each.notes]
    key = whole[-1] if whole and not settings.rerun else f"{start}-{secrets.token_hex(4)}"

    def fill(target: Path, spare: Path) -> Entry:
        for entry in earlier[-1:]:
            with cache.pin(entry.key):
                if cache.sound(entry.key):
                    shutil.copytree(cache.files(entry.key), target, symlinks=True, dirs_exist_ok=True)
        for name in CACHES:
            (target / name).mkdir(parents=True, exist_ok=True)
        for path in (target, *map(Path, walk(target))):
            if not path.is_symlink():
                path.chmod(0o777)
        failure = _first_run(scenario, target, settings, store, progress)
        for path in (target / name for name in _NOT_DOWNLOADS):
            if path.parent.resolve() != target.resolve() / path.parent.relative_to(target):
                continue  # the run made a link, which may lead to the user's own files
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        return Entry(label, notes=(failure,) if failure else ())

    stack.enter_context(cache.pin(key))
    entry, folder = cache.ensure(key, fill), cache.files(key)
    files = [
        (os.fsencode(os.path.relpath(each, folder)), each.stat().st_size)
        for each in walk(folder)
        if each.is_file(follow_symlinks=False)
    ]
    total = format_size(sum(size for _, size in files))
    message = f"{scenario.name} gets {total} of downloads, and no network."
    if entry.notes:
        message += f" The run that fetched them ended with {entry.notes[0]}, so some may be missing."
    progress.say(message)
    return replace(scenario, downloads=Data(CACHES, str(folder), digest(files)))


def _first_run(
    scenario: Scenario, folder: Path, settings: Settings, store: Store, progress: Progress
) -> str | None:
    """Run on the newest selected release that can be installed. Returns its failure, if it has one."""
    control, (env, files) = Control(progress), _connection(scenario)
    online = replace(
        scenario,
        env={**env, **scenario.env},
        files={**scenario.files, **files},
        downloads=Data(CACHES, str(folder), ""),
        has_network=True,
        keeps_files=False,
    )
    with open_runner(online, settings, store, control) as runner:
        selection, reasons = {settings.package: ("..",), **runner.environments.selection}, []
        for cell in reversed(cells_of(selection, settings, runner.environments.catalog)):
            try:
                task = runner.task(cell)
            except Untestable as reason:
                reasons.append(reason)
                continue
            progress.say(f"{scenario.name} runs once on {task.image.lock.cell.label} with the network.")
            limits = replace(task.limits, timeout=max(task.limits.timeout, DOWNLOAD_SECONDS))
            run = runner.run([Request(online, cell, is_stored=False, limits=limits)])[0][-1].run
            if run.outcome.error:
                raise HostError(run.outcome.error)
            signature = signature_of(run.outcome)
            return signature.text if signature else run.outcome.skip
    raise InputError(f"--allow-downloads has no environment to run in ({reasons[0]})")


def _connection(scenario: Scenario) -> tuple[dict[str, str], dict[str, bytes]]:
    """The variables and the certificates that the host reaches the network with."""
    env = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in _PROXIES
        or (name.startswith("HF_HUB_") and name not in ("HF_HUB_CACHE", "HF_HUB_OFFLINE"))
        or (name == "HF_TOKEN" and not scenario.imported)
    }
    bundle = Path(os.environ.get("SSL_CERT_FILE") or os.environ.get("REQUESTS_CA_BUNDLE") or "")
    if not bundle.is_file():
        return env, {}
    env |= dict.fromkeys(
        ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), f"{SCRATCH}/work/{_AUTHORITIES}"
    )
    return env, {_AUTHORITIES: bundle.read_bytes()}
