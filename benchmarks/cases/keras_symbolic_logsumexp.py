# /// script
# dependencies = ["keras", "jax"]
#
# [tool.farm]
# env = { KERAS_BACKEND = "jax" }
# ///
"""logsumexp should accept one axis as a number, also for a symbolic tensor."""

import keras

reduced = keras.ops.logsumexp(keras.KerasTensor((2, 3)), axis=1)
assert reduced.shape == (2,), reduced.shape
