"""The sandboxes that `--runtime` can name. The modules are only named here, as they are slow to import."""

# From the name to a module with an `open_runtime` function, which `farm.sandbox.interface` describes.
# `--runtime auto` takes the first that is installed. `local` always is, so any after it must be named.
SANDBOXES = {
    "docker": "farm.sandbox.docker",
    "local": "farm.sandbox.local",
    "podman": "farm.sandbox.podman",
    "apptainer": "farm.sandbox.apptainer",
}
