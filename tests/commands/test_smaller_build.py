"""A search with `tensorflow-cpu`, through the real resolver, store and site."""

import farm as api

SCRIPT = "import tensorflow as tf\nassert tf.V < (2, 13), 'the bug'"


def test_the_smaller_build_finds_the_place_and_no_table_shows_it_as_a_release(fresh_farm, own_index):
    for minor in range(16):
        for name in ("tensorflow", "tensorflow-cpu")[: 1 + bool(minor)]:
            own_index.add(name, f"2.{minor}.0", f"2023-01-{minor + 10}")
    script = fresh_farm.script(SCRIPT)
    found = fresh_farm("bisect", script, "--json").json
    assert [(step["before"], step["after"]) for step in found["transitions"]] == [("2.12.0", "2.13.0")]
    wheels = {
        path.split("/")[-1].partition("-py3")[0] for path in own_index.requests if path.endswith(".whl")
    }
    assert "tensorflow_cpu-2.7.0" in wheels and "tensorflow-2.7.0" not in wheels
    assert {f"tensorflow-{version}" for version in found["tested"]} <= wheels
    assert any("ran tensorflow-cpu in place of" in note for note in found["notes"])

    frame = api.results(fresh_farm.results)
    assert set(frame[~frame["mixed"]]["version"]) == set(found["tested"])
    again = fresh_farm("bisect", script, "--json").json
    assert (again["executed"], again["tested"]) == (0, found["tested"])
