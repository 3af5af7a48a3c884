"""No dependency replaces the package under test."""

import pytest

from farm.config.settings import Settings
from farm.execution.opening import open_catalog
from farm.images.image import Image, Images
from farm.images.subject_files import SubjectFiles
from farm.model.cell import Cell
from farm.model.errors import HostError, InputError
from farm.model.scenario import Scenario
from farm.system.control import Control
from tests.support.toy_index import add_history

NIGHTLY = "2.19.0.dev20231001"
COPY = {"tensorflow/__init__.py": "__version__ = 'other'", "tensorflow/newer.py": ""}


@pytest.fixture
def catalog(fresh_farm, own_index):
    add_history(own_index).add("tf-nightly", NIGHTLY, "2023-10-01")
    own_index.add("tensorflow-cpu", "2.12.0", "2023-01-01", files=COPY)
    own_index.add("fork", "1.0", "2023-01-01", files=COPY)
    own_index.add("plugin", "1.0", "2023-01-01", files={"tensorflow/plugins/one.py": ""})
    own_index.add("addon", "1.0", "2023-01-01", requires=["tensorflow>=2", "tensorflow-cpu"])
    with open_catalog(Settings(cache=fresh_farm.cache, index=own_index.url), Control()) as catalog:
        yield catalog


def image_of(catalog, version, *dependencies):
    return Image(catalog.lock(Cell(version), Scenario("case", "", dependencies=dependencies)))


def built(catalog, image):
    """The first line of the subject's module, and the names of its Python files."""
    with Images(catalog.layers).lease(image) as environment:
        package = environment.root / image.site / "tensorflow"
        first_line = (package / "__init__.py").read_text().splitlines()[0]
        return first_line, sorted(path.name for path in package.rglob("*.py"))


def test_other_builds_of_the_subject_stay_out_of_the_lock(catalog):
    assert set(image_of(catalog, NIGHTLY, "addon").lock.packages) == {"python", "tf-nightly", "addon"}
    assert set(image_of(catalog, "2.14.0", "addon").lock.packages) == {"python", "tensorflow", "dep", "addon"}
    with pytest.raises(InputError, match="--package tensorflow-cpu"):
        catalog.lock(Cell("2.14.0", pins=(("tensorflow-cpu", "2.12.0"),)))


def test_a_copy_stays_out_and_a_wrong_image_of_an_earlier_farm_is_not_used(catalog, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("farm.images.image.FORMAT", 1)
        earlier.setattr("farm.images.image._LINK_ORDER", {"python": 0})
        earlier.setattr(Images, "_subject_files", lambda *_: SubjectFiles({}, []))
        assert "other" in built(catalog, image_of(catalog, "2.14.0", "fork", "plugin"))[0]
    image = image_of(catalog, "2.14.0", "fork", "plugin")
    assert built(catalog, image) == ("__version__ = '2.14.0'", ["__init__.py", "one.py"])


def test_an_image_that_comes_out_wrong_is_refused(catalog, monkeypatch):
    monkeypatch.setattr(SubjectFiles, "first_wrong", lambda *_: "tensorflow/__init__.py")
    image = image_of(catalog, "2.14.0", "fork")
    with pytest.raises(HostError, match="would not hold that release"):
        built(catalog, image)
    assert not catalog.layers.cache.has(image.key)


def test_a_namespace_is_shared_but_a_module_cannot_be_hidden(tmp_path):
    init = tmp_path / "init"
    init.write_text("__import__('pkg_resources').declare_namespace(__name__)")
    own = dict.fromkeys(("google/__init__.py", "google/protobuf.py"), str(init))
    hiding = ["google/__init__.py", "google/protobuf/__init__.py", "google/protobuf.abi3.so"]
    other = dict.fromkeys((*hiding, "google/auth.py"), str(init))
    assert list(SubjectFiles(own, [other]).displaced) == hiding
