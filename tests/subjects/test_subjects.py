from farm.config import values
from farm.config.options import OPTIONS
from farm.config.settings import load_settings
from farm.model.run import Failure, Raised
from farm.model.scenario import Scenario
from farm.oracles import signatures
from farm.sandbox.request import supervisor_digest
from farm.scenario.files import find_scenario
from farm.subjects import SUBJECTS, combined, subject_named
from farm.subjects.subject import Subject

PILLOW = Subject(
    name="pillow",
    title="Pillow",
    modules=("PIL", "PIL_plugins"),
    matrix=("10.4.0", "latest"),
    log_lines=(r"(?P<text>.*) \[(?P<level>[WE]) at (?P<file>\S+):(?P<line>\d+)\]",),
    ops_in_errors=(r"in filter (\w+)",),
)


def test_a_new_subject_needs_only_its_row(monkeypatch, tmp_path):
    monkeypatch.setitem(SUBJECTS, PILLOW.name, PILLOW)
    monkeypatch.chdir(tmp_path)
    settings = load_settings({"package": "Pillow"})
    assert settings.subject.title == "Pillow"
    assert settings.selection(None, matrix=True) == {"pillow": ("10.4.0", "latest")}

    (tmp_path / "PIL_plugins.py").write_text("")
    (tmp_path / "case.py").write_text("import PIL_plugins")
    assert find_scenario("case.py", "pillow").files == {}  # the release is tested, and not the local copy


def test_the_patterns_of_all_subjects_apply_together(monkeypatch):
    monkeypatch.setitem(SUBJECTS, PILLOW.name, PILLOW)
    monkeypatch.setattr(signatures, "OP_IN_ERROR", combined("ops_in_errors"))
    raised = Raised("ValueError", "[Op:Conv2D] in filter Blur")
    assert signatures.signature_for(raised, Failure("main", raised)).ops == ("Conv2D", "Blur")
    for line in ("E0000 00:00:1758131045.203198 37 a.cc:85] bad", "bad [E at a.cc:85]"):
        found = combined("log_lines").search(line)
        assert found.group("level", "file", "line", "text") == ("E", "a.cc", "85", "bad")


def test_every_subjects_selector_is_an_option():
    assert all(OPTIONS[subject.selector].check is values.selector for subject in SUBJECTS.values())


def test_scikit_learn_knows_its_module_and_reuses_runs_from_before_it_was_a_subject():
    known, unknown = subject_named("scikit-learn"), Subject("scikit-learn", "scikit-learn", ("scikit_learn",))
    assert known.modules == ("sklearn",)
    digests = {
        supervisor_digest(Scenario("s", ""), each, None, gpu=False, timed=False) for each in (known, unknown)
    }
    assert len(digests) == 1
