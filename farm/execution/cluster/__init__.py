"""Running on many hosts, with Ray."""
