"""Which values are private, and which text must change because of them."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm.privacy.addresses import Scrubber
from farm.privacy.commands import public_command, settings_in_command
from farm.privacy.hiding import Hider
from farm.privacy.settings_files import read_settings
from farm.privacy.variables import secrets_in
from farm.system.git import git


@pytest.mark.parametrize(
    ("name", "value", "text", "shown"),
    [
        ("KEY", "made-up-value-4711", "'made-...4711' == 'made-up-v…", "'${KEY}...${KEY}' == '${KEY}…"),
        ("KEY", "pa ss/é&", "pa%20ss/%C3%A9%26 pa+ss%2F%C3%A9%26 pa ss/é&amp;", "${KEY} ${KEY} ${KEY}"),
        ("KEY", "hunter_4711", "ValueError: hunter", "ValueError: ${KEY}"),  # as a signature has it
        ("KEY", "Zx81kQp0Lm3nB7", "'Zx81kQp0Lm3nBX' is wrong", "'${KEY}X' is wrong"),
        ("ROOT", "/srv/zelda", "cannot open zelda", "cannot open ${ROOT}"),
        ("PIN", "4711", "pin 4711 in 0.4711 s, run a4711b", "pin ${PIN} in 0.4711 s, run a4711b"),
        ("MAX_TOKENS", "4711", "MAX_TOKENS=4711", "MAX_TOKENS=4711"),
        ("WHO", "alice", "alice has no malice", "${WHO} has no malice"),
        ("STAGE", "test", "STAGE=test, and the test passes", "STAGE=${STAGE}, and the test passes"),
        ("PASSWORD", "test", "login('test') in a test", "login('${PASSWORD}') in a test"),
        ("RELEASE", "1.3.0", "It fails on 1.3.0", "It fails on 1.3.0"),
        ("KEY", "test_secret_key", "test_secret_rotation test_second", "test_secret_rotation test_second"),
        ("URL", "https://github.com/me/it", "https://github.com/numpy", "https://github.com/numpy"),
        ("HEADER", "Authorization: Bearer tiger-lily", "key 'tiger-lily'", "key '${HEADER}'"),
        ("LOGIN", "ann:tiger-lily", "key 'tiger-lily'", "key '${LOGIN}'"),
        ("API_KEY", "blue-cheese,tiger-lily", "key 'tiger-lily'", "key '${API_KEY}'"),
        ("URL", "db://localhost/shop?password=tiger-lily", "key 'tiger-lily'", "key '${URL}'"),
        ("SERVER", "backend:8080", "8080 rows", "8080 rows"),
        ("TF_VAR_name", "zelda", "zelda", "${TF_VAR_name}"),
        (
            "XLA_FLAGS",
            "--xla_cpu_enable_fast_math",
            "--xla_cpu_enable_fast_math",
            "--xla_cpu_enable_fast_math",
        ),
    ],
)
def test_a_value_is_hidden_and_other_text_stays(name, value, text, shown):
    assert Hider(secrets_in([(name, value)])).hide(text) == shown


@given(st.lists(st.text("ab1-'. é\n", min_size=1, max_size=14), min_size=1, max_size=3), st.data())
def test_marks_can_be_undone(values, data):
    hider = Hider(secrets_in(("KEY", value) for value in values))
    pieces = st.sampled_from([*values, *map(repr, values), *(value[:9] for value in values), "...", " "])
    text = "".join(data.draw(st.lists(pieces)))
    assert hider.restore(hider.mark(text)) == text


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (
            "A='x y' sh -c 'B=z pytest --pin 4711 --seed 3'",
            "A=\"${A}\" sh -c 'B=${B} pytest --pin ${PIN} --seed 3'",
        ),
        ("python run.py made-up-4711 --url=https://a.b/c", "python run.py ${ARGUMENT} --url=${URL}"),
        ("TOKEN=$TOKEN pytest -x -k 'a and b' --tb=short --slow tests/unit -p no:cov", None),
        ("python3.11 -m unittest discover -s checks && tox -e py311", None),
    ],
)
def test_a_command_loses_only_its_private_values(command, shown):
    hider = Hider(secrets_in(settings_in_command(command)))
    public = public_command(shlex.join(["farm", "run", "--command", command]), hider, Scrubber())
    assert shlex.split(public)[3] == (shown or command)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://hooks.example/services/T01AB23CD4/x", "https://hooks.example/services/…/x"),
        ("https://conda.example/t/abcdefgh/main", "https://conda.example/t/…/main"),
        ("https://github.com/a/b/commit/0123456789abcdef0123", None),
        ("https://files.example/resnet50-v2/weights_2024.h5", None),
        ("/srv/shop/tests/a.py in /srv/shop, not /srv/shopping", "tests/a.py in ., not /srv/shopping"),
    ],
)
def test_tokens_and_folders_are_removed(text, shown):
    assert Scrubber(folders=["/srv/shop"])(text) == (shown or text)


def test_settings_files_and_untracked_files_are_read_but_not_the_tracked_data(tmp_path):
    tracked = {"data.json": '{"key": "ordinary"}', "app.ini": "mode = ordinary\npassword = value-1"}
    untracked = {
        "deploy/prod.env": 'A="value-2"',
        "mine.yaml": "db:\n  host: value-3",
        "token.txt": "value-4\n",
        "local_settings.py": "NAME = 'value-5'",
        ".env.example": "A=ordinary",
        "new.py": "NAME = 'ordinary'",
    }
    git(tmp_path, "init")
    for name, text in (tracked | untracked).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    git(tmp_path, "add", *tracked)
    values = {value for _, value in read_settings(tmp_path, is_a_project=True).settings if value}
    assert values == {f"value-{number}" for number in range(1, 6)}
