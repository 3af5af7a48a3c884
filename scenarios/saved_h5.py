# /// script
# [tool.farm]
# title = "A Keras model saved as .h5, and loaded again"
# ///
"""`farm exchange` runs this once to write and then to read. Any other command runs both on one release."""

import os

import numpy as np
import tensorflow as tf

role = os.environ.get("FARM_ROLE")
images = np.linspace(0, 1, 2 * 8 * 8, dtype="float32").reshape(2, 8, 8, 1)

if role != "read":
    layers = tf.keras.layers
    inputs = tf.keras.Input((8, 8, 1))
    features = layers.BatchNormalization()(layers.Conv2D(3, 3, activation="relu")(inputs))
    model = tf.keras.Model(inputs, layers.Dense(4, activation="softmax")(layers.Flatten()(features)))
    random = np.random.RandomState(0)
    model.set_weights([random.uniform(0.05, 0.5, weights.shape) for weights in model.get_weights()])
    model.save("model.h5")
    np.save("expected.npy", model(images).numpy())

if role != "write":
    outputs = tf.keras.models.load_model("model.h5")(images).numpy()
    print(outputs.tolist())
    np.testing.assert_allclose(outputs, np.load("expected.npy"), rtol=1e-3)
