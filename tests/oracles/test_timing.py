import pytest

from farm.model.errors import InputError
from farm.model.run import Outcome, Raised
from farm.model.scenario import Scenario
from farm.oracles.timing import Metric, format_value, metric_of, parse_threshold
from tests.support.made_up import raising

PLAIN = Scenario("plain", "print(1)")
ASV = Scenario("asv", "def time_a():\n    pass\ndef peakmem_b():\n    pass\ndef track_c():\n    return 1\n")


def printed(text, expression="took=(\\S+)", **more):
    return Metric(expression).read(Outcome(exit_code=0, stdout=text, **more))


@pytest.mark.parametrize(
    ("text", "expression", "value"),
    [
        ("wall=0.5 cpu=0.25", "cpu=([0-9.]+)", 0.25),
        ("cpu=9\ncpu=2\n", "cpu=([0-9.]+)", 2),
        ("cpu=9e-05", "cpu=([0-9.]+)", 9e-05),
        ("It took 1.5.", "took ([0-9.]+)", 1.5),
        ("1,234.5 rows/s", "([0-9.,]+) rows", 1234.5),
        ("1,234.5 rows/s", "([0-9.]+) rows", 1234.5),
        ("rate=1,234.5 rows/s", "rate=([0-9.]+)", 1234.5),
        ("took 2.5e-05 s", "([0-9.]+) s", 2.5e-05),
        ("took 2.5e-05 s", "([0-9.]+)e", 2.5e-05),
        ("0.25,0.5", "^([0-9.]+),", 0.25),
        ("size,ms\n128,250\n", "^128,([0-9.]+)", 250),
        ("batch-32: 7", "batch-([0-9]+)", 32),
        ("a\n3\nb\n", "^([0-9]+)$", 3),
    ],
)
def test_a_printed_number_is_read_whole(text, expression, value):
    assert printed(text, expression).value == value


def test_stderr_is_read_only_when_stdout_has_no_match():
    assert printed("", stderr="took=4").value == 4
    assert printed("took=3", stderr="took=4").value == 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "nothing in the output matches"),
        ("took=soon", "'soon', which is not a number"),
        ("took=nan", "NaN"),
        ("took=0.000", "is 0,"),
        ("took=-2", "is -2,"),
        ("took=inf", "is inf,"),
        ("took=1e-320", "above zero"),
    ],
)
def test_an_unusable_value_has_a_reason(text, reason):
    reading = printed(text)
    assert reading.value is None
    assert reason in reading.reason


def test_a_run_that_broke_off_is_not_a_fast_run():
    raised = Raised("AttributeError", "no RandomTranslation")
    outcome = raising(raised, stdout="took=1", wall_s=1.0, metrics={"rest": 0.1, "time_a": 0.5})
    for name in ("wall", "rest", "took=(.)", "time_b"):
        assert Metric(name).read(outcome).value is None
        assert "RandomTranslation" in Metric(name).read(outcome).reason
    assert Metric("time_a").read(outcome).value == 0.5


def test_other_reasons_for_no_value():
    assert "--timeout" in Metric("wall").read(Outcome(signal=9, limit="timeout", wall_s=60.0)).reason
    assert Metric("wall").read(Outcome(0, wall_s=1.0, idle="never ran")).reason == "never ran"
    assert Metric("track_c").read(Outcome(0, metric_problems={"track_c": "nan"})).reason == "nan"
    assert "did not report import" in Metric("import").read(Outcome(0)).reason


def test_defaults_aliases_and_units():
    assert metric_of(PLAIN) == Metric("rest")
    assert metric_of(ASV) == Metric("time_a")
    assert metric_of(PLAIN, "wall_s") == Metric("wall")
    names = ("time_a", "time_a.warmup", "peakmem_b", "track_c", "peak_rss", "time_(.)")
    assert [metric_of(ASV, name).unit for name in names] == ["s", "s", "B", "", "B", ""]


def test_the_headers_direction_belongs_to_the_headers_metric():
    scenario = Scenario("rate", "", metric="rate=(.*)", higher_is_better=True)
    assert metric_of(scenario).higher_is_better
    assert not metric_of(scenario, "wall").higher_is_better


@pytest.mark.parametrize(
    ("scenario", "name", "message"),
    [
        (PLAIN, "wal", "did you mean wall"),
        (PLAIN, "", "no metric"),
        (PLAIN, "cpu=[0-9]+", "0 groups"),
        (PLAIN, "(a)=(b)", "2 groups"),
        (PLAIN, "cpu=([0-9]+", "not a regular expression"),
        (ASV, "wall", "use --metric time_a"),
    ],
)
def test_a_bad_metric_is_refused_before_anything_runs(scenario, name, message):
    with pytest.raises(InputError, match=message):
        metric_of(scenario, name)


def test_thresholds():
    assert [parse_threshold(text) for text in ("10%", "0.1", "10", " 0.5 %")] == [0.1, 0.1, 0.1, 0.005]
    for text in ("0", "-5%", "nan", "1", "1.1", "", "ten"):
        with pytest.raises(InputError, match="10%"):
            parse_threshold(text)


def test_values_are_shown_in_a_fitting_unit():
    assert [format_value(v, "s") for v in (2.5, 0.0123, 4.2e-5, 3e-8)] == [
        "2.5 s",
        "12.3 ms",
        "42 µs",
        "30 ns",
    ]
    assert format_value(3 << 20, "B") == "3 MiB"
    assert format_value(12345.6, "") == "12,346"
