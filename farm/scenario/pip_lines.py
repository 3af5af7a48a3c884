"""The arguments of a `pip install` that someone wrote in a report or a notebook."""

import re
import shlex
from dataclasses import dataclass, field

from packaging.requirements import Requirement

from farm.model.requirements import plain_requirement

_PLAIN = re.compile(
    r"[A-Za-z0-9][\w.-]{0,60}(?:\[[\w,-]*\])?(?:,?(?:[=~!<>]=|[<>])[\w.*]{1,40}){0,4}", re.ASCII
)
_FILE = re.compile(r"\.(?:whl|zip|gz|tgz|bz2|txt|py|toml)$")
_TAKES_VALUE = re.compile(
    r"-\w*[rcefit]|--(?:requirement|constraint|editable|find-links|(?:extra-)?index(?:-url)?|target|prefix|root"
    r"|trusted-host|(?:no|only)-binary|platform|python(?:-version)?|proxy|cache-dir|timeout|retries|log|cert|src"
    r"|upgrade-strategy|use-\w+|progress-bar|config-settings|global-option|abi|implementation)"
)
_NAMES_PACKAGES = re.compile(r"-\w*[rce]|--(?:requirement|constraint|editable)")
_SENTENCE = re.compile(r"and|then|or|to|in|on|with|the|a|from|for|it|is|as|but|works|fails|if|so|of")


@dataclass
class PipInstall:
    requirements: list[Requirement] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)  # addresses, paths and options
    unmet: list[str] = field(default_factory=list)  # those of them that install something


def read_install(arguments: str) -> PipInstall:
    """Only plain names and versions are taken."""
    found = PipInstall()
    arguments = re.sub(r" *([=~!<>]=) *", r"\1", arguments)
    try:
        words = iter(shlex.split(arguments.replace(" @ ", "@"), comments=True))
    except ValueError:
        words = iter(arguments.split())
    for word in words:
        if _SENTENCE.fullmatch(word) or re.match(r"[|;&(]|\d?>", word):
            break
        if word.startswith("-"):
            if _TAKES_VALUE.fullmatch(word):
                found.refused.append(f"{word} {next(words, '')}")
                if _NAMES_PACKAGES.fullmatch(word):
                    found.unmet.append(found.refused[-1])
            elif "=" in word:
                found.refused.append(word)
            continue
        plain, ends, _ = word.partition(";")  # a marker, or the next command
        plain = plain.rstrip(",").removesuffix(".").replace(" ", "")
        requirement = plain_requirement(plain) if _PLAIN.fullmatch(plain) else None
        if requirement and not _FILE.search(plain):
            found.requirements.append(requirement)
        else:
            found.refused.append(word)
            found.unmet.append(word)
        if ends and word.endswith(";"):
            break
    return found
