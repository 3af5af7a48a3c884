from pathlib import Path

import yaml

WORKFLOW = yaml.safe_load((Path(__file__).parents[2] / "examples/nightly.yml").read_text())


def test_the_site_is_built_after_the_push():
    """GitHub starts no Pages build for a push that has the workflow's own token."""
    steps = (step for job in WORKFLOW["jobs"].values() for step in job["steps"])
    ((push, build),) = (step["run"].splitlines() for step in steps if "publish --push" in step.get("run", ""))
    assert "--push" in push and "/pages/builds" in build and WORKFLOW["permissions"]["pages"] == "write"
