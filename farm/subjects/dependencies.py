"""What a question about a project has in place of a package: all its dependencies together."""

from farm.model.cell import NO_PACKAGE
from farm.model.versions import NEWEST, OLDEST
from farm.subjects.subject import Subject

# A cell of it has no release of its own. Its `version` says which end of the project's ranges is installed.
ALL_DEPENDENCIES = Subject(NO_PACKAGE, "dependencies", (NO_PACKAGE,), matrix=(OLDEST, NEWEST))
