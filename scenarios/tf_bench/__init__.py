# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "Everyday work in TensorFlow"
# applies = { tensorflow = ">=2.13" }
# gpu = "prefer"
# ///
"""Benchmarks in asv's format, for `farm bench` or for asv itself.

No op may run at import. Each benchmark is forked from the process that imported the suite, and the threads
that TensorFlow starts for its first op do not survive a fork.
"""
