# /// script
# dependencies = ["keras", "jax"]
#
# [tool.farm]
# env = { KERAS_BACKEND = "jax" }
# ///
"""Value case: the complete IoU of two boxes of different shapes."""

import keras
import numpy as np

wide, tall = np.array([[0, 0, 8, 2]], "float32"), np.array([[1, 0, 3, 6]], "float32")
print(keras.utils.bounding_boxes.compute_ciou(wide, tall, "xyxy"))
