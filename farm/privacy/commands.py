"""The private values in a command line, and farm's own commands without them."""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath

from farm.model.secret import PLACEHOLDER
from farm.privacy.addresses import Scrubber
from farm.privacy.hiding import Hider
from farm.privacy.variables import Setting, names_a_secret
from farm.privacy.words import looks_random

# The flags of Python, pytest and its usual plugins. Their values choose tests or the form of the output.
_KNOWN_FLAG = re.compile(
    r"-[kmnrWX]|--(tb|capture|color|deselect|ignore(-glob)?|rootdir|confcutdir|basetemp|import-mode|pyargs|dist"
    r"|numprocesses|config-file|show-capture|assert|pythonwarnings|junit-?xml|verbosity"
    r"|(cov|doctest|log|benchmark|durations|timeout|asyncio|hypothesis)(-[\w-]+)?)"
)
_TESTS = re.compile(
    r"\.{1,2}/?|([^:]*/)?(tests?|testing|src|docs?)(/.*)?|[^:]*\.(py|sh|ini|toml|cfg|rst)(::.*)?"
)
_PATH_FLAGS = ("--scenario", "--project", "--requirements", "--data", "--versions", "--tf")
_SWITCH = re.compile(r"-[qxvslefihbBEIS]+")  # these mostly take no value
_NAME = re.compile(r"[a-z_]+\d|.*/[a-z_]+|(.*/)?python[\d.]*")
_IN_SINGLE_QUOTES = re.compile(rf""""[^"]*"|'(?P<placeholder>{PLACEHOLDER.pattern})'|'[^']*'""")
_NAMES_A_VARIABLE = re.compile(r"\$|([A-Za-z: -]* )?\$\{?[A-Z_][A-Z\d_]*\}?([/:].*)?")
_ARGUMENT = "--argument"  # the label of a word that follows no flag


def settings_in_command(command: str) -> Iterator[Setting]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:  # the shell will complain of the open quote, but the command is still stored
        words = [word.strip("\"'") for word in command.split()]
    return settings_in_words(words)


def settings_in_words(words: Sequence[str]) -> Iterator[Setting]:
    """A setting whose value only names a variable, such as $TOKEN, is left out."""
    return (each for each in _settings(words) if not _NAMES_A_VARIABLE.fullmatch(each[1]))


def settings_in_arguments(words: Sequence[str]) -> Iterator[Setting]:
    """Those of a script. Its flags can mean anything, and a path far from here is private too."""
    found = list(_settings(["python", *words], knows_flags=False))
    values = {value for _, value in found}
    yield from found
    far = (word for word in words if not word.startswith("-") and public_path(word) != word)
    yield from ((_ARGUMENT, word) for word in far if word not in values)


def _settings(words: Sequence[str], *, knows_flags: bool = True) -> Iterator[Setting]:
    def is_known(flag: str) -> bool:
        return knows_flags and bool(_KNOWN_FLAG.fullmatch(flag))

    for place, word in enumerate(words):
        flag = words[place - 1] if place and re.fullmatch(r"--?[A-Za-z][\w-]*", words[place - 1]) else ""
        flag = "" if _SWITCH.fullmatch(flag) else flag
        if re.fullmatch(r"-[a-z]*c", flag) and place > 1 and words[place - 2].endswith("sh"):
            yield from settings_in_command(word)
        elif flag and names_a_secret(flag) and not word.startswith("--"):
            yield flag, word
        elif flag == "-c" and knows_flags:  # Python's code, or pytest's settings
            yield from _settings_in_code(word)
        elif named := re.fullmatch(r"(?s)(-{0,2}[A-Za-z_][\w.-]*)=(.*)", word):
            if not is_known(named[1]):
                yield named[1], named[2]
        elif is_known(flag) or _TESTS.fullmatch(word) or re.fullmatch(r"--.*|[();<>|&]+", word):
            continue
        elif word.startswith("-"):
            if looks_random(word[2:]):
                yield word[:2], word[2:]
        elif flag.startswith("--") or (flag and re.search(r"(?<!^no):", word)):
            yield flag, word
        elif "://" in word or (looks_random(word) and not _NAME.fullmatch(word)):
            yield flag or _ARGUMENT, word
        elif flag and not {"pytest", "py.test"} & set(words) and not os.path.splitext(word)[1]:
            yield flag, word


def _settings_in_code(code: str) -> Iterator[Setting]:
    for name, value in re.findall(r"""(?:(\w+)["']?\]?\s*[=:,]\s*)?["']([^"']+)["']""", code):
        if names_a_secret(name) or looks_random(value):
            yield name or _ARGUMENT, value


def public_path(path: str) -> str:
    """Only the last part of the path, unless it starts in the working folder or just above it."""
    parts = PurePath(path).parts
    is_far = os.path.isabs(path) or (".." in parts and len(parts) - parts.count("..") > 1)
    return (PurePath(path).name or ".") if is_far else path


def public_command(command: str, hider: Hider, scrub: Scrubber, needed: Collection[str] = ()) -> str:
    """A command of farm or of uv, which reads each private value from a variable of the reader's shell.

    `needed` are variables that farm must pass in although the command does not show them.
    """
    if not command.startswith("farm "):
        for secret in hider.secrets:
            setting = re.escape(f"{secret.label}={shlex.quote(secret.value)}")
            command = re.sub(rf"(?<!\S){setting}(?!\S)", f'{secret.name}="{secret.placeholder}"', command)
        return scrub(hider.hide(command))
    words = shlex.split(command)
    end = words.index("--") if "--" in words else len(words)
    words[:end] = [_without_folders(flag, word) for flag, word in _after_each(words[:end])]
    words = hider.hide_words(words)
    words, names = [scrub(word) for word in words], {secret.name for secret in hider.secrets}
    written, passed = [], list(needed)
    for flag, word in _after_each(words[:end]):
        used = [name for name in PLACEHOLDER.findall(word) if name in names]
        if used and flag in ("--command", "-c"):  # these are read inside the sandbox
            passed += used
            text = _IN_SINGLE_QUOTES.sub(_in_double_quotes, word) if flag == "--command" else word
            written.append(shlex.quote(text))
        else:
            written.append(_expanding(word) if used else shlex.quote(word))
    given = {word for flag, word in _after_each(words[:end]) if flag == "--env"}
    written += [f"--env {name}" for name in dict.fromkeys(passed) if name not in given]
    return " ".join([*written, *quoted_for_a_shell(words[end:], hider)])


def quoted_for_a_shell(hidden: Sequence[str], hider: Hider) -> list[str]:
    """`hidden` are words from `hide_words`. The reader's shell will put its own values into them."""
    names = {secret.name for secret in hider.secrets}
    return [
        shlex.quote(word) if names.isdisjoint(PLACEHOLDER.findall(word)) else _expanding(word)
        for word in hidden
    ]


def variables_to_supply(*commands: str) -> list[str]:
    found = re.findall(rf'--env (\w+)|"{PLACEHOLDER.pattern}"', "\n".join(commands))
    return list(dict.fromkeys(passed or read for passed, read in found))


def _without_folders(flag: str, word: str) -> str:
    if flag == "--with":
        package, equals, path = word.partition("=")
        return package + equals + public_path(path)
    return public_path(word) if flag in _PATH_FLAGS else word


def _in_double_quotes(quoted: re.Match[str]) -> str:
    return f'"{quoted["placeholder"]}"' if quoted["placeholder"] else quoted[0]


def _after_each(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    return zip(["", *words], words, strict=False)


def _expanding(word: str) -> str:
    """Quoted so that the shell replaces the placeholders in it, and nothing else."""
    parts = PLACEHOLDER.split(word)
    return "".join(f'"${{{part}}}"' if n % 2 else shlex.quote(part) for n, part in enumerate(parts) if part)
