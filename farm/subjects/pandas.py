"""pandas."""

from farm.subjects.subject import Subject

PANDAS = Subject(
    name="pandas",
    title="pandas",
    modules=("pandas",),
    repository="https://github.com/pandas-dev/pandas",
    form_marks=(r"^\W{0,8}Pandas version checks", r"^\W{0,8}Installed Versions", r"^pandas {2,}: \d"),
)
