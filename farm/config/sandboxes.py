"""The sandboxes that `--runtime` can name. The modules are only named here, as they are slow to import."""

# From the name to a module with a `start` function: see `farm.sandbox.interface`.
# `--runtime auto` takes the first that is installed, so `local`, which always is, ends that search.
SANDBOXES = {
    "docker": "farm.sandbox.docker",
    "local": "farm.sandbox.local",
}
