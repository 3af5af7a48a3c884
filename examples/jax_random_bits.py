# /// script
# dependencies = ["jax"]
#
# [tool.farm]
# title = "The same key gives another random number"
# symptom = [{ kind = "exception", match = "AssertionError" }]
# ///
"""farm bisect --package jax --versions 0.4.30..0.6 --scenario examples/jax_random_bits.py"""

import jax

value = float(jax.random.uniform(jax.random.PRNGKey(0)))
assert abs(value - 0.41845703) < 1e-6, f"got {value}"
