"""What a saved environment says, whatever its format was."""

from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

NOT_FROM_AN_INDEX = "it does not come from an index"


@dataclass(eq=False)
class Line:
    """One package of a saved environment, or a line that farm cannot install."""

    # Without `unusable`, what to install. With it, the name, version and marker, as far as they are known.
    requirement: Requirement | None
    unusable: str = ""  # the line, with the reason why it cannot be installed
    origin: str = ""  # what tells two builds of one version apart, such as a commit. It is never shown
    is_a_place: bool = False  # a folder, an address or a file, which may hold any package
    is_the_project: bool = False  # the one that the file was made for
    # In a lock that has a graph, it is installed only if one of these applies. None: it needs none.
    needed_by: "list[Edge] | None" = None


@dataclass(frozen=True)
class Edge:
    parent: Line
    requirement: Requirement  # its marker is the condition, and its extras are those that it asks for
    extra: str = ""  # the parent's extra that it belongs to


@dataclass
class SavedEnvironment:
    lines: list[Line] = field(default_factory=list)
    constraints: list[Line] = field(default_factory=list)  # for packages that no line names
    python: SpecifierSet = field(default_factory=SpecifierSet)

    @property
    def wanted(self) -> list[Requirement]:
        return [line.requirement for line in self.lines if line.requirement and not line.unusable]

    @property
    def unusable(self) -> list[str]:
        return [line.unusable for line in self.lines if line.unusable]
