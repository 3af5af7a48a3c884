"""Why a run was skipped. Code decides on these codes, so that the messages beside them can change."""

from enum import StrEnum


class Reason(StrEnum):
    NEEDS_GPU = "needs_gpu"
    UNTESTABLE = "untestable"  # for any other cause than the lack of a GPU
