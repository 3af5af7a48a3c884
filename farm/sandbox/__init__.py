"""Mounts, a script and limits in, an outcome out."""
