"""A value that must not be published."""

import re
from dataclasses import dataclass, field

PLACEHOLDER = re.compile(r"\$\{([A-Za-z_]\w*)\}")  # what is shown in place of one


@dataclass(frozen=True)
class Secret:
    name: str  # a variable's name. A reader sees ${NAME} in place of the value
    value: str = field(repr=False)
    label: str  # what stands before the value where it is set, such as API_KEY or --token
    is_common: bool = False  # a word such as "test", which mostly means something else where it appears

    @property
    def placeholder(self) -> str:
        return f"${{{self.name}}}"
