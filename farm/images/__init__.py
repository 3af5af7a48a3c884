"""Builds the image of a lock: a folder to mount, or a baked Docker image."""
