"""A package index on loopback, serving tiny wheels, with faults on request."""

import hashlib
import io
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ToyIndex:
    def __init__(self):
        self.projects = {}
        self.files = {}
        self.requests = []
        # A function of the path that gives a status, "stall", "corrupt", "maintenance", "cut short" or None.
        self.fault = None
        self.html = False  # whether pages are HTML, in place of JSON
        self.authorization = None  # the header that every request must have
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), type("Handler", (_Handler,), {"index": self}))
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, day, *, code="", requires=(), files=None, tag="py3-none-any", yanked=False):
        """A wheel uploaded on `day`. Its module has `__version__`, `V` (as a tuple) and then `code`."""
        stem = name.replace("-", "_")
        module = "tensorflow" if name in ("tf-nightly", "tensorflow-gpu", "tensorflow-cpu") else stem
        numbers = tuple(map(int, re.findall(r"\d+", version)))
        info = f"{stem}-{version}.dist-info"
        members = {
            f"{module}/__init__.py": f"__version__ = {version!r}\nV = {numbers}\n{code}\n",
            **(files or {}),
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            + "".join(f"Requires-Dist: {requirement}\n" for requirement in requires),
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        members[f"{info}/RECORD"] = "".join(f"{member},,\n" for member in members)
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as wheel:
            for member, content in members.items():
                wheel.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)
        self.add_file(name, f"{stem}-{version}-{tag}.whl", buffer.getvalue(), day, yanked=yanked)

    def add_file(self, name, filename, content, day, *, yanked=False):
        self.files[filename] = content
        entry = {
            "filename": filename,
            "url": f"/files/{filename}",
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()},
            "size": len(content),
            "yanked": yanked,
            **({"upload-time": f"{day}T12:00:00Z"} if day else {}),
        }
        self.projects.setdefault(name, []).append(entry)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512  # with the default of 5, a client that asks for many pages waits for seconds


class _Handler(BaseHTTPRequestHandler):
    index: ToyIndex

    def log_message(self, *_):
        pass

    def do_GET(self):
        index, name = self.index, self.path.strip("/").rpartition("/")[2]
        index.requests.append(self.path)
        fault = index.fault and index.fault(self.path)
        if fault == "stall":
            index._closing.wait(30)
        elif isinstance(fault, int):
            self._send(fault, b"")
        elif index.authorization not in (None, self.headers.get("Authorization")):
            self._send(401, b"")
        elif fault == "maintenance":
            page = b'<html><body>Back soon. <a href="/status">Status</a></body></html>'
            self._send(200, page, {"Content-Type": "text/html"})
        elif self.path.startswith("/simple/") and name in index.projects:
            self._send_page(name, cut=fault == "cut short")
        elif name in index.files:
            self._send_file(index.files[name], corrupt=fault == "corrupt")
        else:
            self._send(404, b"")

    do_HEAD = do_GET

    def _send_page(self, name, *, cut):
        """A page that is `cut` ends after its first file, with a length that agrees."""
        files = self.index.projects[name]
        if self.index.html:
            links = [
                f'<a href="{file["url"]}#sha256={file["hashes"]["sha256"]}"'
                f' data-upload-time="{file.get("upload-time", "")}">{file["filename"]}</a>'
                for file in files
            ]
            page = "<html><body>" + (links[0] if cut else "".join(links) + "</body></html>")
            self._send(200, page.encode(), {"Content-Type": "text/html"})
            return
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "versions": [], "files": files})
        page = page.partition('}, {"filename"')[0][:-1] if cut else page
        self._send(200, page.encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})

    def _send_file(self, content, *, corrupt):
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not wanted:
            self._send(200, content[:-1] + b"x" if corrupt else content, {"Accept-Ranges": "bytes"})
            return
        start = int(wanted[1]) if wanted[1] else max(0, len(content) - int(wanted[2]))
        part = content[start : int(wanted[2]) + 1 if wanted[1] and wanted[2] else None]
        self._send(206, part, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(content)}"})

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {
            "Content-Length": len(body),
            "Cache-Control": "no-store",
            **(headers or {}),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


# Uploaded a month apart from January 2023, in this order. Patches come out after later minors.
RELEASES = ("2.12.0", "2.13.0", "2.14.0", "2.13.1", "2.15.0", "2.16.1", "2.17.0", "2.16.2", "2.18.0")


def add_history(index, payload=None):
    """A small `tensorflow` that depends on `dep`, whose 2.0 comes out between 2.15.0 and 2.16.1."""
    for month, version in enumerate(RELEASES, start=1):
        files = {"tensorflow/include/op.h": "// a header", **(payload(version) if payload else {})}
        index.add(
            "tensorflow", version, f"2023-{month:02}-10", code="import dep", requires=["dep>=1"], files=files
        )
    for version, day in (
        ("1.0", "2022-06-01"),
        ("1.1", "2023-02-20"),
        ("2.0", "2023-05-20"),
        ("2.1", "2024-01-01"),
    ):
        index.add("dep", version, day)
    index.add("extra", "1.0", "2022-06-01")
    return index
