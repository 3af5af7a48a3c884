"""Enough of GitHub to run the steps of a workflow: its REST API on loopback, and its runner."""

import json
import re
import shlex
import shutil
import subprocess
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

REPOSITORY, ISSUE, BOT = "owner/project", 7, "github-actions[bot]"
LONGEST_COMMENT = 65_536
_PERMISSIONS = {"maintain": "write", "triage": "read"}  # by role, where the two differ


class GitHub(HTTPServer):
    """One issue. A token is the JSON of its permissions, which are enforced."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.issue = {"number": ISSUE, "title": "A bug", "body": ""}
        self.role = "maintain"  # of the person who adds the label
        self.comments = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def comment(self, login, body):
        user = login and {"login": login, "type": "Bot" if login == BOT else "User"}
        self.comments.append({"id": 1000 + len(self.comments), "user": user, "body": body})
        return self.comments[-1]

    def answer(self, request, query, body, permissions):
        """The status and the JSON. `request` is a method and a path below the repository."""
        if re.fullmatch(r"GET collaborators/\w+/permission", request):
            return 200, {"permission": _PERMISSIONS.get(self.role, self.role), "role_name": self.role}
        if permissions.get("issues") not in (("read", "write") if request.startswith("GET") else ("write",)):
            return 403, {}
        if body and len(body) > LONGEST_COMMENT:
            return 422, {}
        if request == f"GET issues/{ISSUE}":
            return 200, {**self.issue, "comments": len(self.comments)}
        if request == f"GET issues/{ISSUE}/comments":
            size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
            return 200, self.comments[size * (page - 1) : size * page]
        if request == f"POST issues/{ISSUE}/comments":
            return 201, self.comment(BOT, body)
        for comment in self.comments:  # a token that can write may edit anyone's comment
            if request == f"PATCH issues/comments/{comment['id']}":
                comment["body"] = body
                return 200, comment
        return 404, {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        request = f"{self.command} {address.path.removeprefix(f'/repos/{REPOSITORY}/')}"
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        permissions = json.loads(self.headers.get("Authorization", "{}").removeprefix("Bearer "))
        status, answer = self.server.answer(request, parse_qs(address.query), sent.get("body"), permissions)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


@dataclass
class Runner:
    """Runs each job in a folder of its own. The `run` steps are real, and the actions are imitated."""

    folder: object
    checkout: object  # the folder that actions/checkout gives
    env: dict
    context: dict  # by dotted name, such as github.event.issue.number
    log: str = ""
    results: dict = field(default_factory=dict)  # by job

    def run(self, workflow):
        for name, job in workflow["jobs"].items():
            failed = "needs" in job and self.results[job["needs"]] != "success"
            if not self._holds(job, failed):
                self.results[name] = "skipped"
                continue
            permissions = job.get("permissions", workflow["permissions"])
            self.context["github.token"] = json.dumps(permissions, separators=(",", ":"))
            self.results[name] = self._job(job, self.folder / name)
            for key, value in job.get("outputs", {}).items():
                self.context[f"needs.{name}.outputs.{key}"] = self._filled(value)
        return self

    def _job(self, job, workspace):
        workspace.mkdir(parents=True)
        failed = False
        for step in job["steps"]:
            if self._holds(step, failed):
                failed |= not (self._script if "run" in step else self._action)(step, workspace)
        return "failure" if failed else "success"

    def _holds(self, part, failed):
        condition = part.get("if", "").removeprefix("${{").removesuffix("}}")
        terms = [term.strip() for term in condition.split("&&") if term]
        comparisons = (term.split(" == ") for term in terms if term != "!cancelled()")
        is_true = all(f"'{self.context.get(name, '')}'" == value for name, value in comparisons)
        return is_true and (not failed or "!cancelled()" in terms)

    def _filled(self, text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: str(self.context.get(found[1], "")), text)

    def _script(self, step, workspace):
        script, outputs = self.folder / "script", self.folder / "outputs"
        script.write_text(self._filled(step["run"]))
        outputs.write_text("")
        command = [word.format(script) for word in shlex.split(step.get("shell", "bash -e {0}"))]
        own = {name: self._filled(value) for name, value in step.get("env", {}).items()}
        env = self.env | own | {"GITHUB_OUTPUT": str(outputs)}
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=workspace, env=env, text=True, timeout=600, **streams)
        self.log += done.stdout
        for name, value in (line.split("=", 1) for line in outputs.read_text().splitlines()):
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
        return done.returncode == 0

    def _action(self, step, workspace):
        action, given = step["uses"].partition("@")[0], step["with"]
        path, artifact = workspace / given.get("path", ""), self.folder / "artifacts" / given.get("name", "")
        if action == "actions/checkout":
            path.symlink_to(self.checkout)
        elif action == "actions/download-artifact":
            shutil.copytree(artifact, path)
        elif action == "actions/upload-artifact" and path.is_dir():
            shutil.copytree(path, artifact)
        elif action == "actions/upload-artifact" and path.exists():
            artifact.mkdir(parents=True)
            shutil.copy(path, artifact)
        return True
