"""Which settings may be shown, and the parts of the others that must not be."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote

from farm.model.secret import Secret
from farm.privacy.addresses import PUBLIC_HOST
from farm.privacy.words import is_common, looks_random

Setting = tuple[str, str]  # a label, such as API_KEY or --token, and its value

_KNOWN = re.compile(
    r"KERAS_(BACKEND|FLOATX|TORCH_DEVICE)|XLA_(FLAGS|PYTHON_CLIENT_\w+)|ENABLE_PJRT_COMPATIBILITY"
    r"|TF_(CPP|XLA|CUDNN|CUDA|GPU|ENABLE|DISABLE|USE|FORCE|NUM|MLIR|AUTO_MIXED|DETERMINISTIC)_\w+"
    r"|JAX_(PLATFORMS?|PLATFORM_NAME|TRACEBACK_FILTERING|(DEFAULT|ENABLE|DISABLE|DEBUG|NUMPY|LOGGING)_\w+)"
    r"|PYTORCH_\w*(ALLOC_CONF|JIT\w*)|TORCH_(LOGS|CUDA_ARCH_LIST|CPP_LOG_LEVEL|DISTRIBUTED_DEBUG)|ATEN_CPU_CAPABILITY"
    r"|CUDA_(VISIBLE_DEVICES|DEVICE_ORDER|MODULE_LOADING)|CUBLAS_WORKSPACE_CONFIG|CUDNN_LOG\w+|NCCL_(DEBUG|ALGO)"
    r"|(OMP|KMP|GOMP|ONEDNN|DNNL|OPENBLAS|NPY)_\w+|MKL_(CBWR|THREADING_LAYER|ENABLE_INSTRUCTIONS)"
    r"|NUMBA_(THREADING_LAYER|CPU_NAME)|PANDAS_(COPY_ON_WRITE|DATA_MANAGER)|SYMPY_(GROUND_TYPES|USE_CACHE)"
    r"|PYTHON(PATH|HASHSEED|WARNINGS|IOENCODING|MALLOC|BREAKPOINT)|PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"
    r"|SETUPTOOLS_USE_DISTUTILS|(TRANSFORMERS|GRPC|HF_HUB)_VERBOSITY|MPLBACKEND|QT_QPA_PLATFORM"
    r"|LANG|LANGUAGE|LC_(ALL|CTYPE|NUMERIC|TIME|COLLATE|MESSAGES|MONETARY)|TZ|FARM_ROLE"
)
_SECRET_NAME = re.compile(
    r"PASSW(OR)?D|PASSPHRASE|PASSCODE|SECRET|CREDENTIAL|AUTHORIZATION|(TOKEN|(API|ACCESS|PRIVATE)_?KEY)(?![A-Z])"
    r"|(^|_)(PASS|PWD?|PIN|OTP|CVV|KEY|AUTH|SALT|DSN)(_?(CODE|NUMBER|ID|\d+))?$"
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.I)
_BOOLEANS = ("", "true", "false", "yes", "no", "on", "off", "none", "null")
# A reader who set one of these to the value of a flag would break the shell.
_OF_THE_SHELL = ("HOME", "LANG", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "USER")
_ADDRESS = re.compile(
    r"\w+://(?:(?P<user>[^/:\s]*)(?::(?P<password>\S*))?@)?(?P<host>[^/:?\s]*)(?P<rest>\S*)"
)


def _in_capitals(label: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", label)
    return re.sub(r"[^A-Za-z0-9]+", "_", words).strip("_").upper()


def names_a_secret(label: str) -> bool:
    return _SECRET_NAME.search(_in_capitals(label)) is not None


def is_visible(label: str, value: str) -> bool:
    if value.strip().lower() in _BOOLEANS:
        return True
    if names_a_secret(label):
        return False
    return bool(_NUMBER.fullmatch(value.strip()) or _KNOWN.fullmatch(label))


def secrets_in(settings: Iterable[Setting], public_names: Collection[str] = ()) -> list[Secret]:
    """`public_names` are in lower case. They are shown anyway, as the name of a package is."""
    found = []
    hidden = [each for each in dict.fromkeys(settings) if not is_visible(*each)]
    taken = Counter(label for label in dict(hidden) if not label.startswith("-"))
    for label, value in hidden:
        name = variable_for(label)
        if label.startswith("-"):  # a reader must be able to give each flag its own value
            taken[name] += 1
            name += str(taken[name]) if taken[name] > 1 else ""
        for part in filter(None, (value, value.strip(), *_parts(value, names_a_secret(label)))):
            is_usual = is_common(part) or part.lower() in public_names
            found.append(Secret(name, part, label, is_usual))
    return list(dict.fromkeys(found))


def variable_for(label: str) -> str:
    if re.fullmatch(r"[A-Za-z_]\w*", label, re.ASCII):
        return label
    name = _in_capitals(label)
    return name if len(name) > 1 and name[0].isalpha() and name not in _OF_THE_SHELL else f"VALUE_{name}"


def _parts(value: str, is_named_secret: bool) -> Iterator[str]:
    """What a program may print alone: a line, a word, or the password of an address."""
    if "\n" in value:
        yield from (line.strip() for line in value.splitlines() if len(line.strip()) >= 8)
    if re.fullmatch(r"(/[\w.+-]+){2,}/?", value):  # a signature keeps only the last part of a path
        yield value.rstrip("/").rpartition("/")[2]
    for address in _ADDRESS.finditer(value):
        for part in filter(None, address.group("user", "password", "host")):
            yield from () if PUBLIC_HOST.search(part) else (part, unquote(part))
        yield from filter(looks_random, re.split(r"[/?&=#]", address["rest"]))
        query = re.findall(r"[?&;]([\w-]+)=([^&;#]+)", address["rest"])
        yield from (unquote(word) for label, word in query if names_a_secret(label))
    yield from re.findall(r"(?i)\b(?:bearer|basic|token) +(\S+)$", value)
    if login := re.fullmatch(r"[\w.@-]+:([^\s/:]\S*)", value):
        yield from () if is_visible("", login[1]) else login.groups()  # a port is no password
    for label, word in re.findall(r"(?:([\w-]+)[\"']?\s*[=:]\s*[\"']?)?([^\s,;:=\"'{}\[\]]+)", value):
        if "://" not in value and (looks_random(word) or names_a_secret(label)):
            yield word
    if is_named_secret and "," in value and not value.startswith(("{", "[")):
        yield from (each.strip() for each in value.split(","))
