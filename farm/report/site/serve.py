"""The site over HTTP, for this machine only."""

import errno
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

from farm.model.errors import FarmError, InputError
from farm.report.site.folder import Folder

DEFAULT_PORT = 8000
_LOOPBACK = "127.0.0.1"


def server_for(out: Path, port: int | None, refresh: Callable[[], object]) -> ThreadingHTTPServer:
    """Listens at once, on any free port if none is given and the usual one is taken.

    `refresh` brings the site up to date, and is called before each overview or scenario page is sent.
    """

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments: Any) -> None:
            with suppress(ConnectionError):
                super().__init__(*arguments, directory=str(out))

        def send_head(self) -> BinaryIO | None:
            # Without this check, another web site could read the results through DNS rebinding.
            if self.headers.get("Host", "localhost").partition(":")[0] not in ("localhost", _LOOPBACK):
                self.send_error(HTTPStatus.FORBIDDEN, "Use localhost or 127.0.0.1")
                return None
            name = unquote(self.path.partition("?")[0]).lstrip("/")
            name += "index.html" if name[-1:] in ("", "/") else ""
            if name.endswith(("index.html", "regressions.html", "regressions.atom")):
                try:
                    refresh()
                except FarmError as error:
                    self.send_error(HTTPStatus.INTERNAL_SERVER_ERROR, explain=str(error))
                    return None
            if not _is_ours(out, name):
                self.send_error(HTTPStatus.NOT_FOUND)
                return None
            del self.headers["If-Modified-Since"]  # it counts whole seconds, and pages change faster
            return super().send_head()

        def end_headers(self) -> None:
            self.send_header("Cache-Control", "no-cache")
            super().end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    try:
        return ThreadingHTTPServer((_LOOPBACK, DEFAULT_PORT if port is None else port), Handler)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return server_for(out, 0, refresh)
        cause = f"cannot listen on port {port} ({error.strerror})"
        raise InputError(cause, "choose another with --port") from None


def _is_ours(out: Path, name: str) -> bool:
    """The folder may hold the user's own files too, which are not served."""
    top, (child, _, rest) = Folder(out), name.partition("/")
    return name in top.files or (child in top.children and (not rest or rest in Folder(out / child).files))
