"""The use cases, the probe that they share, and the pools that run it."""
