# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "Keras predict on one row"
# metric = "time_predict"
# applies = { tensorflow = ">=2" }
# ///
"""With one row and a tiny model, this is the fixed cost of a call to predict."""

import numpy as np
import tensorflow as tf

model = tf.keras.Sequential(
    [tf.keras.layers.Dense(16, activation="relu", input_shape=(8,)), tf.keras.layers.Dense(1)]
)
row = np.linspace(0, 1, 8, dtype="float32").reshape(1, 8)


def time_predict():
    model.predict(row, verbose=0)
