"""What farm knows about the distribution under test."""

import re
from dataclasses import dataclass

from farm.model.cell import Cell
from farm.model.versions import is_nightly, version_key


@dataclass(frozen=True)
class Subject:
    """Only the first three fields are required. The defaults suit any distribution."""

    name: str
    title: str
    modules: tuple[str, ...]  # the import of the first is timed, and all are compiled in advance
    states_its_version: bool = False  # the first module has a `__version__` that can be trusted
    oldest: str = "0"  # older releases are not offered
    search_from: str = "0"  # where a search starts unless the scenario was reported earlier
    matrix: tuple[str, ...] = ("latest",)  # the default selector
    selector: str = "versions"  # the option that selects its releases, and a short name for its axis
    backports: bool = False  # its patches are backports to older minors, and not its ordinary releases
    usual_suspects: tuple[str, ...] = ("numpy",)  # the dependencies that most often cause a change
    extra: str | None = None  # the extra that every release is installed with
    companions: tuple[str, ...] = ()  # packages whose version must follow the subject's
    partner: str | None = None  # a subject that it installs, and that has releases in between its own
    exporters: tuple[str, ...] = ()  # modules whose names reports use without an import. Submodules are found
    nightly: str | None = None  # the distribution that holds its nightlies
    gpu_build: tuple[str, str] | None = None  # (distribution, first release that no longer needs it)
    aarch64_build: tuple[str, str] | None = None  # the same, where its own wheel for aarch64 is empty
    # A distribution without the GPU code, and its first release. Before that, the subject's own had none.
    cpu_build: tuple[str, str] | None = None
    repository: str | None = None  # on GitHub
    tag: str = "v{}"  # of a release, in that repository
    generated: str | None = None  # pattern of the Python files that the build writes
    # Releases before this version have a folder in the wheel that has another name in the repository.
    renamed: tuple[str, str, str] | None = None
    folders: tuple[tuple[str, str], ...] = ()  # a top-level folder, and the other name that it is imported by
    commit_members: tuple[str, ...] = ()  # patterns of the wheel members that may hold the commit hash
    headers: str | None = None  # pattern of the wheel members that are fetched only on demand
    env: tuple[tuple[str, str], ...] = ()
    thread_variables: tuple[str, ...] = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    cuda_table: str | None = None  # a file under images/
    # Source that runs in the sandbox, in Python 3.7 syntax:
    # What each step tries, and a script that exits 0 only if that ran on the GPU. The first must pass.
    preflight: tuple[tuple[str, str], ...] = ()
    watcher: str | None = None  # defines watch(module), which returns a function that gives Outcome.idle
    synchronize: str = "from _farm_gpu import synchronize"  # defines synchronize(), which waits for the GPU
    # A module, and what --seed runs right after its import. That source can use `module` and `seed`.
    seeders: tuple[tuple[str, str], ...] = ()
    # A module, and its function that takes a new seed from the system. A forked run calls it.
    reseeder: tuple[str, str] | None = None
    # Regular expressions for what it prints:
    log_lines: tuple[str, ...] = ()  # a line of its log, with the groups level, file, line and text
    error_wrappings: tuple[str, ...] = ()  # parts of a message that differ between releases and devices
    error_preambles: tuple[str, ...] = ()  # whole lines that come before the real message
    error_labels: tuple[str, ...] = ()  # what starts the line of the real message, after a preamble
    ops_in_errors: tuple[str, ...] = ()  # the group is the operation that failed
    unknown_names: tuple[str, ...] = ()  # the group is an argument or a name that this release lacks
    progress_lines: tuple[str, ...] = ()  # a line of a progress bar
    spellings: tuple[tuple[str, str], ...] = ()  # how some releases print a value, and the common form
    # For shrink: the module of its arrays, the usual name for that, and the call that makes an array of ones.
    ones: tuple[str, str, str] | None = None
    seed_calls: tuple[tuple[str, str], ...] = ()  # what a script uses, and the call that makes it repeatable

    @property
    def aliases(self) -> tuple[str, ...]:
        """Every distribution that provides the subject."""
        builds = (f"{self.name}-gpu", f"{self.name}-cpu", self.aarch64_build and self.aarch64_build[0])
        return tuple(filter(None, (self.name, self.nightly, *builds)))

    @property
    def unused_note(self) -> str:
        return f"the script never imported {self.title}, so this result is not about {self.title}"

    def is_generated(self, path: str) -> bool:
        return bool(self.generated and re.search(self.generated, path))

    def in_repository(self, path: str, version: str) -> str:
        """The path in the repository of a file in the wheel."""
        if self.renamed and version_key(version) < version_key(self.renamed[0]):
            return path.replace(*self.renamed[1:], 1)
        return path

    def cpu_build_in(self, cell: Cell) -> str | None:
        """The name of the build without GPU code, if a search made this cell to run that build."""
        name = self.cpu_build and self.cpu_build[0]
        return name if cell.mixed and (name, cell.version) in cell.pins else None

    def distribution(self, version: str, *, cuda: bool = False, aarch64: bool = False) -> str:
        """The name under which the index has this release."""
        if self.nightly and is_nightly(version):
            return self.nightly
        build = self.aarch64_build if aarch64 else cuda and self.gpu_build
        if build and version_key(version) < version_key(build[1]):
            return build[0]
        return self.name


def array_preflight(script: str, convolution: str) -> tuple[tuple[str, str], ...]:
    """`script` makes `ones` of a `{shape}` on the GPU, and sets `total` to the sum of an `{op}` on them."""
    check = 'assert abs(total / {total} - 1) < 0.01, "the sum is %s, and should be {total}" % total\n'
    return tuple(
        (what, (script + check).format(shape=shape, op=op, total=total))
        for what, shape, op, total in (
            ("a matrix product with an elementwise op", (2, 2), "(ones @ ones) * (ones + ones)", 16),
            ("a convolution", (1, 4, 8, 8), convolution, 5184),
        )
    )
