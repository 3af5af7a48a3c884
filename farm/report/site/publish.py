"""Commits the site to a branch, without touching the working tree, the index or the current branch."""

import logging
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from farm.model.errors import HostError, InputError
from farm.model.units import listing
from farm.privacy.addresses import Scrubber
from farm.report.site import site_files
from farm.report.site.lost_results import lost_results
from farm.report.text import one_line
from farm.store.database import Store

LISTING = ".farm-files"  # on the branch: what farm put there, and so may replace or remove
SUBJECT = "Publish farm results"
_FOLDER = re.compile(r"(?:\w[\w.-]*/)*", re.ASCII)
_NO_JEKYLL = ".nojekyll"
_IDENTITY = {"NAME": "farm", "EMAIL": "farm@localhost"}


@dataclass(frozen=True)
class Published:
    commit: str
    changed: bool
    files: int
    address: str | None  # where GitHub Pages would serve it


class _Git:
    def __init__(self, repository: Path, scratch: Path) -> None:
        self.repository, self.scratch = repository, scratch
        self.env = {**os.environ, "GIT_INDEX_FILE": str(scratch / "index"), "LC_ALL": "C"}

    def run(self, *arguments: str, feed: str = "") -> subprocess.CompletedProcess[str]:
        logging.getLogger(__name__).debug("running git %s", arguments[0])
        try:
            return subprocess.run(
                ["git", "-C", str(self.repository), *arguments],
                input=feed,
                env=self.env,
                capture_output=True,
                encoding="utf-8",
                errors="surrogateescape",
            )
        except FileNotFoundError:
            raise HostError("publishing needs git, which is not on the PATH", "install it") from None

    def ask(self, *arguments: str) -> str | None:
        """The output, or None if git fails."""
        done = self.run(*arguments)
        return None if done.returncode else done.stdout.rstrip("\n")

    def __call__(self, *arguments: str, feed: str = "", remedy: str = "fix that and publish again") -> str:
        done = self.run(*arguments, feed=feed)
        if done.returncode:
            said = one_line(Scrubber()(re.sub(r"(?m)^hint:.*", "", done.stderr)), 400)
            raise HostError(f"git {arguments[0]} failed ({said})", remedy)
        return done.stdout.rstrip("\n")

    def tip(self, ref: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")


def publish(
    site: Path,
    repository: Path,
    *,
    branch: str = "gh-pages",
    folder: str = "",
    remote: str = "origin",
    push: bool = False,
    store: Store | None = None,
) -> Published:
    """`folder` is where on the branch the site goes. Other files there stay, and nothing is ever forced.

    With the site's `store`, it refuses to remove results that another store has published.
    """
    prefix = "" if folder in ("", ".") else folder.removeprefix("./").rstrip("/") + "/"
    if not _FOLDER.fullmatch(prefix):
        raise InputError(f"{folder!r} is not a folder inside the branch", "write it like farm/nightly")
    ref = f"refs/heads/{branch}"
    with tempfile.TemporaryDirectory(prefix="farm-publish-") as scratch:
        git = _Git(repository, Path(scratch))
        url = _check(git, ref, remote, push)
        local = git.tip(ref)
        theirs = _fetch(git, remote, ref) if push else git.tip(f"refs/remotes/{remote}/{branch}")
        parent = _parent(git, local, theirs, branch, remote)
        files = site_files(site)
        tree = _tree(git, parent, site.resolve(), files, prefix)
        if parent and store:
            _refuse_to_lose(store, list(_listed(git, parent, prefix + LISTING)), files, branch)
        same = parent and tree == git("rev-parse", f"{parent}^{{tree}}")
        commit = parent if parent and same else _commit(git, tree, parent)
        git("update-ref", "-m", SUBJECT, ref, commit, local or "")
        if push:
            remedy = f"the commit is safe on {branch}, so check your access to {remote} and publish again"
            git("push", "--quiet", "--", remote, f"{ref}:{ref}", remedy=remedy)
    return Published(commit, not same, len(files), _pages_address(url or "", prefix))


def _check(git: _Git, ref: str, remote: str, push: bool) -> str | None:
    """Returns the remote's address."""
    branch = ref.removeprefix("refs/heads/")
    found = git.run("rev-parse", "--git-dir")
    if found.returncode and "dubious ownership" in found.stderr:
        raise HostError(f"git does not trust {git.repository}, which another user owns", "set safe.directory")
    if found.returncode:
        raise InputError(f"{git.repository} is not in a git repository", "name one with --repo")
    if git.ask("check-ref-format", ref) is None or branch.startswith("-") or branch == "HEAD":
        raise InputError(f"{branch!r} is not a valid branch name", "write it like gh-pages")
    if f"branch {ref}" in git("worktree", "list", "--porcelain").splitlines():
        raise InputError(f"{branch} is checked out", "switch to another branch, or use --branch")
    url = git.ask("remote", "get-url", "--", remote)
    if push and url is None:
        raise InputError("the remote does not exist", "add it with git remote add, or use --remote")
    return url


def _fetch(git: _Git, remote: str, ref: str) -> str | None:
    remedy = f"check your access to {remote}, or leave out --push"
    refs = git("ls-remote", "--", remote, ref, remedy=remedy).splitlines()
    if not any(line.endswith(f"\t{ref}") for line in refs):
        return None
    tracking = ref.replace("refs/heads/", f"refs/remotes/{remote}/", 1)
    git("fetch", "--quiet", "--no-tags", "--", remote, f"+{ref}:{tracking}", remedy=remedy)
    return git.tip(tracking)


def _parent(git: _Git, local: str | None, theirs: str | None, branch: str, remote: str) -> str | None:
    if not local or not theirs:
        return local or theirs
    if git.ask("merge-base", "--is-ancestor", theirs, local) is not None:
        return local
    # Each of farm's commits holds the whole site, so farm's unpushed commits can be dropped, but no others.
    if not all(_made_by_farm(git, commit) for commit in git("rev-list", f"{theirs}..{local}").split()):
        raise InputError(f"{branch} and {remote}/{branch} have diverged", "merge them, and publish again")
    return theirs


def _files(git: _Git, commit: str) -> dict[str, str]:
    """The blob of each path."""
    entries = filter(None, git("ls-tree", "-rz", "--full-tree", commit).split("\0"))
    return {path: facts.split()[2] for facts, path in (each.split("\t", 1) for each in entries)}


def _listed(git: _Git, commit: str, path: str) -> dict[str, str]:
    """The files in a listing, each with the blob that farm wrote. An older farm listed no blobs."""
    lines = (git.ask("cat-file", "blob", f"{commit}:{path}") or "").splitlines()
    blobs = dict(line.split()[1:] for line in lines if re.fullmatch(r"# \S+ \w+", line))
    return {name: blobs.get(name, "") for name in lines if not name.startswith("#")}


def _refuse_to_lose(store: Store, before: list[str], after: list[str], branch: str) -> None:
    shown: dict[str, list[str]] = {}
    for folder, _, name in (each.partition("/") for each in before if "/" in each):
        shown.setdefault(folder, []).append(name)
    gone = shown.keys() - {each.partition("/")[0] for each in after}
    if lost := lost_results(store, gone, shown):
        raise InputError(
            f"{branch} was not changed: it shows results of {listing(lost, 5)} that are not stored here",
            "publish beside them with --dir NAME, or pass --replace to take them off the branch",
        )


def _changed(git: _Git, commit: str) -> set[str]:
    names = git("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--name-only", commit)
    return set(names.split("\0")) - {""}


def _made_by_farm(git: _Git, commit: str) -> bool:
    """A commit that the user amended keeps farm's subject, so its files are checked too."""
    if git("log", "-1", "--format=%s", "--no-show-signature", commit) != SUBJECT:
        return False
    listed, present = {_NO_JEKYLL}, _files(git, commit)
    for path in present:
        if Path(path).name == LISTING:
            prefix, now = path.removesuffix(LISTING), _listed(git, commit, path)
            listed |= {path, *(prefix + name for name in (*now, *_listed(git, f"{commit}^", path)))}
            listed -= _unlike(now, present, prefix)
    return _changed(git, commit) <= listed


def _unlike(listed: dict[str, str], present: dict[str, str], prefix: str) -> set[str]:
    """The files that are not as farm wrote them."""
    paths = {prefix + name: blob for name, blob in listed.items() if blob}
    return {path for path, blob in paths.items() if present.get(path, blob) != blob}


def _edited(git: _Git, parent: str, ours: set[str], listing_path: str) -> set[str]:
    """Those of farm's files that someone else has changed, by the history, for a listing without blobs."""
    edited = set()
    for commit in git("rev-list", "--invert-grep", f"--grep=^{SUBJECT}$", parent).split():
        changed = _changed(git, commit)
        if listing_path in changed:  # farm's own commits, squashed or moved
            break
        for path in changed & ours:
            if git("rev-list", "-1", parent, "--", f":(top,literal){path}") == commit:
                edited.add(path)
    return edited


def _tree(git: _Git, parent: str | None, site: Path, files: list[str], prefix: str) -> str:
    git("read-tree", parent or "--empty")
    present = _files(git, parent) if parent else {}
    before = _listed(git, parent, prefix + LISTING) if parent else {}
    ours = {prefix + name for name in before} & present.keys()
    wanted = {prefix + name: site / name for name in files}
    folders = {str(folder) for path in wanted for folder in Path(path).parents}
    edited = _unlike(before, present, prefix)
    if parent and ours and not any(before.values()):
        edited = _edited(git, parent, ours, prefix + LISTING)
    if clash := min(edited & wanted.keys(), default=None):
        raise InputError(
            f"{clash} was changed on the branch after farm wrote it",
            "rename or delete it there, or publish to another folder with --dir results",
        )
    ours -= edited
    theirs = present.keys() - ours
    their_folders = {str(folder) for path in theirs for folder in Path(path).parents}
    if clash := min(theirs & (wanted.keys() | folders) | their_folders & wanted.keys(), default=None):
        raise InputError(
            f"the branch has its own {clash}, which farm did not write",
            "publish to another folder with --dir results",
        )

    blobs = _stored(git, wanted)
    lines = [*files, *(f"# {name} {blobs[prefix + name]}" for name in files)]
    (git.scratch / LISTING).write_text("".join(f"{line}\n" for line in lines))
    extra = {prefix + LISTING: git.scratch / LISTING}
    if not present:  # Jekyll is turned off only on a new branch, where no other pages can need it
        (git.scratch / _NO_JEKYLL).touch()
        extra[_NO_JEKYLL] = git.scratch / _NO_JEKYLL
    blobs |= _stored(git, extra)
    entries = [f"0 {'0' * len(present[path])}\t{path}\0" for path in ours - wanted.keys()]
    entries += [f"100644 {blob}\t{path}\0" for path, blob in blobs.items()]
    git("update-index", "-z", "--index-info", feed="".join(entries))
    return git("write-tree")


def _stored(git: _Git, files: dict[str, Path]) -> dict[str, str]:
    """Puts the files into the repository, and returns the blob of each."""
    paths = "".join(f"{path}\n" for path in files.values())
    blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", feed=paths).split()
    return dict(zip(files, blobs, strict=True))


def _commit(git: _Git, tree: str, parent: str | None) -> str:
    for role in ("AUTHOR", "COMMITTER"):
        # Without a configured identity, git would publish the user's and the host's names.
        if git.ask("-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT") is None:
            git.env |= {f"GIT_{role}_{key}": value for key, value in _IDENTITY.items()}
    return git("commit-tree", tree, "-m", SUBJECT, *(("-p", parent) if parent else ()))


def _pages_address(url: str, prefix: str) -> str | None:
    found = re.search(r"[@/]github\.com[:/]([\w-]+)/([\w.-]+?)(?:\.git)?/?$", url)
    if not found:
        return None
    host = f"{found[1].lower()}.github.io"
    return f"https://{host}/{'' if found[2].lower() == host else f'{found[2]}/'}{prefix}"
