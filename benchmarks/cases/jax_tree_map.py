"""jax.tree_map should map a function over a tree."""

import jax

assert jax.tree_map(lambda x: x + 1, {"a": 1}) == {"a": 2}
