# /// script
# dependencies = ["keras", "jax"]
#
# [tool.farm]
# env = { KERAS_BACKEND = "jax" }
# ///
"""RandomGrayscale should keep the shape of an image that is not in a batch."""

import keras
import numpy as np

gray = keras.layers.RandomGrayscale(factor=1.0)(np.ones((4, 5, 3), "float32"))
assert gray.shape == (4, 5, 3), gray.shape
