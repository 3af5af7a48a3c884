"""Why a run got its verdict. Code decides on these codes, so that the messages beside them can change."""

from enum import StrEnum


class Reason(StrEnum):
    CLEAN_EXIT = "clean_exit"
    ACCEPTED = "accepted"  # it failed in a way that the header accepts
    SYMPTOM = "symptom"
    OTHER_FAILURE = "other_failure"
    NEEDS_GPU = "needs_gpu"
    UNTESTABLE = "untestable"  # for any other cause than the lack of a GPU
    HOST_ERROR = "host_error"
