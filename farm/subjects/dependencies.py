"""What a question about a project has in place of a package: all its dependencies together."""

from farm.model.versions import NEWEST, OLDEST
from farm.subjects.subject import Subject

# A cell of it has no release of its own. Its `version` says which end of the project's ranges is installed.
# The name of a package has no underscore once it is normalised, so this name cannot be that of one.
ALL_DEPENDENCIES = Subject("all_dependencies", "dependencies", ("all_dependencies",), matrix=(OLDEST, NEWEST))
