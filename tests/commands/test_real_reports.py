"""Small reports about real packages, with no option that names the package."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
REPORTS = Path(__file__).with_name("real_reports")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("complaint_in_words", "the output changes in pandas 2.0.0"),
        ("forgot_one_import", "it fails from sympy 1.13.0"),
        ("inline_code_and_link", "it fails from pandas 2.0.0"),
        ("optional_dependency", "it is fixed in scikit-learn 1.1.0"),
        ("plain_exception_name", "it fails from packaging 22.0"),
        ("slow_column_replacement", "times as long on 1.4.2 as on 1.3.5"),
        ("variable_in_system_info", "reproduces on 2.17.0"),
        ("xarray_dump", "it fails from xarray 2023.5.0, and is fixed in xarray 2023.6.0"),
    ],
)
def test_the_answer(real_farm, name, words):
    real_farm.seconds = 1500  # a triage stops by itself after 20 minutes
    done = real_farm("triage", REPORTS / f"{name}.md")
    assert (done.code, words in done.out) == (0, True), done.out + done.err
