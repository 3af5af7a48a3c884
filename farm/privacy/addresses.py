"""Removes what is private about the host: its folders, its name, and the addresses that it uses."""

import os
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from farm.model.digest import digest
from farm.model.text import CREDENTIALS
from farm.privacy.words import is_common, looks_random
from farm.subjects import SUBJECTS

_ADDRESS_VARIABLE = re.compile(
    r"(?:FARM|PIP|UV|CONDA|MAMBA)_\w*(?:INDEX|CHANNEL|MIRROR|LINKS)\w*|\w+_PROXY", re.I
)
_REST_OF_URL = r"[^\s\"'<>)]*(?<![.,:;])"
_ANY_ADDRESS = re.compile(rf"\b[a-z][a-z0-9+]{{1,15}}://{_REST_OF_URL}|(?<=host=')[^']+|(?<=with url: )\S+")
_WITH_A_PATH = re.compile(r"(\b[a-z][a-z0-9+]{1,15}://[^/\s\"'<>)]+|with url: )(/" + _REST_OF_URL + ")")
_BEFORE_A_TOKEN = re.compile(r"(?i)/(t|tokens?|(api-?)?keys?|secrets?|auth|(web)?hooks?)/$")
# What looks like a token in an address of these is the id of something public, such as a commit.
PUBLIC_HOST = re.compile(
    r"(^|[/.])((github|gitlab|githubusercontent|stackoverflow|colab\.research\.google)\.com|huggingface\.co"
    r"|(pypi|pythonhosted|python|tensorflow|pytorch|numpy|scipy|pydata|scikit-learn|pytest|w3)\.org"
    r"|(keras|readthedocs)\.io)$"
)
# A sandbox has these folders too, so they say nothing about the host.
_EVERYWHERE = ("", "/", "/tmp", "/tmp/work", "/var/tmp", "/opt", "/usr", "/usr/local")
_TOKEN_IN_A_QUERY = re.compile(r"(?i)([?&][\w-]{0,30}(?:token|key|secret|password|sig|signature)=)[^&\s\"']+")
_INDEX_FLAG = re.compile(r"(--[a-z-]{0,20}(?:index|index-url|channel|mirror)[ =]['\"]?)\w+://[^\s'\"]+")
_ANY_HOME = re.compile(r"(?<![\w.~-])/home/[\w.@-]+")
# A library that finds no GPU logs the host name, which may be that of another machine.
_LOGGED_HOST = re.compile(r"(information for host: |\] hostname: |running on this host \()[\w.-]+")
# A text that must be there, a pattern and its replacement. Logs are long, and the text is found faster.
_Replacement = tuple[str, re.Pattern[str], str]
# A host with such a name reveals nothing, and replacing the word would change what a page says.
_COMMON_NAMES = frozenset(
    {*SUBJECTS, "localhost", "farm", "python", "cuda", "cudnn", "cpu", "gpu", "docker", "local", "linux"}
    | {"debian", "ubuntu", "main", "test", "host", "build", "run", "pass", "fail", "other", "skip", "error"}
    | {"keras", "numpy", "nightly", "latest", "model", "data", "train", "worker", "server", "default"}
)


def host_token(salt: str) -> str:
    """Tells this machine from others of its kind. Without the store's salt, nobody can guess its name.

    The name counts too, because copies of one virtual machine can have the same machine-id.
    """
    machine = Path("/etc/machine-id")
    return digest(salt, socket.gethostname(), machine.read_bytes() if os.access(machine, os.R_OK) else "")[:8]


class Scrubber:
    """Removes the home path, the host name, credentials, and the address of each known package index."""

    def __init__(self, indexes: Iterable[str] = (), folders: Iterable[str] = ()) -> None:
        """`folders` are the absolute paths of the folders that a project or a script came from."""
        configured = (value for name, value in os.environ.items() if _ADDRESS_VARIABLE.fullmatch(name))
        found = (url for value in (*indexes, *configured) for url in re.findall(r"\w+://[^\s,]+", value))
        hosts, secrets = set(), set()
        for url in found:
            with suppress(ValueError):
                parts = urlsplit(url)
                # A script may use loopback too, so only the port identifies an index there.
                local = parts.hostname in ("localhost", "127.0.0.1", "::1")
                hosts.add(parts.netloc.rpartition("@")[2] if local else parts.hostname or "")
                secret = parts.password or parts.username or ""
                secrets |= set(filter(_is_a_token, parts.path.split("/")))
                secrets |= {form for form in (secret, unquote(secret)) if len(form) >= 6}
        self._rules: list[_Replacement] = [("://", CREDENTIALS, "")]
        self._rules += [("://", _TOKEN_IN_A_QUERY, r"\1…"), ("://", _INDEX_FLAG, r"\1INDEX")]
        self._rules += [(secret, re.compile(re.escape(secret)), "…") for secret in sorted(secrets)]
        for host in sorted(hosts - {"", "github.com"}, key=lambda host: (-len(host), host)):
            name = rf"{re.escape(host)}(?![\w-]|\.\w)"
            bare = rf"|(?<![\w.-]){name}" if "." in host else rf"|(?<=host='){name}"
            self._rules.append((host, re.compile(rf"\b\w{{2,9}}://{name}{_REST_OF_URL}{bare}"), "INDEX"))
        self._rules += _folder_rules(folders)
        home = os.path.expanduser("~")
        for path in sorted({home, os.path.realpath(home)} - {"/", "~"}, key=len, reverse=True):
            self._rules.append((path, re.compile(rf"(?<![\w.~-]){re.escape(path)}(?![\w-])"), "~"))
        full = socket.gethostname()
        for name in dict.fromkeys((full, full.partition(".")[0])):
            if len(name) > 2 and not name.isdigit() and name.lower() not in _COMMON_NAMES:
                self._rules.append((name, re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"), "HOST"))
        self._rules += [("/home/", _ANY_HOME, "~"), ("host", _LOGGED_HOST, r"\1HOST")]

    def __call__(self, text: str) -> str:
        for hint, pattern, replacement in self._rules:
            if hint in text:
                text = pattern.sub(replacement, text)
        return _WITH_A_PATH.sub(_without_tokens, text) if "://" in text or "url: " in text else text

    def message(self, text: str) -> str:
        """For farm's own reasons for a `skip` or an `error`, where any address is probably an index."""
        return self(_ANY_ADDRESS.sub("INDEX", text))


def _without_tokens(address: re.Match[str]) -> str:
    start, rest = address.groups()
    if PUBLIC_HOST.search(start):
        return address[0]

    def shown(part: re.Match[str]) -> str:
        is_announced = _BEFORE_A_TOKEN.search(rest[: part.start()]) and not is_common(part[0])
        return "…" if is_announced or _is_a_token(part[0]) else part[0]

    return start + re.sub(r"[^/?&=#\\]+", shown, rest)


def _is_a_token(part: str) -> bool:
    """A name such as resnet50-v2 or python3.11 is not a token."""
    if re.fullmatch(
        r"(?i:.*(secret|token)[_-].{4,}|(tok|key|sk)[_-].{8,})|(?=.*[a-z].*[A-Z])[A-Za-z]{20,}", part
    ):
        return True
    digits = len(re.findall(r"\d", part))
    is_a_name = digits < 4 and re.fullmatch(r"[a-z\d._-]+", part) and not re.search(r"\d[a-z]+\d", part)
    return len(part) >= 10 and looks_random(part) and not is_a_name


def _folder_rules(folders: Iterable[str]) -> list[_Replacement]:
    """A path inside one of these folders, or beside it, becomes relative to it."""
    names = dict.fromkeys(folders, ".")
    names = {os.path.dirname(folder): ".." for folder in names if folder.count("/") > 2} | names
    rules, home = [], os.path.expanduser("~")
    for folder in sorted(names, key=len, reverse=True):
        if folder not in _EVERYWHERE and not f"{home}/".startswith(f"{folder}/"):
            path = rf"(?<![\w.~-]){re.escape(folder)}"
            rules.append((folder, re.compile(rf"{path}/(?=[\w.])"), f"{names[folder]}/".removeprefix("./")))
            rules.append((folder, re.compile(rf"{path}(?![\w-])"), names[folder]))
    return rules
