# /// script
# [tool.farm]
# title = "A SavedModel, loaded again and called"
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
    if hasattr(model, "export"):
        model.export("model")
    else:
        tf.saved_model.save(model, "model")
    np.save("expected.npy", model(images).numpy())

if role != "write":
    loaded = tf.saved_model.load("model")
    (result,) = loaded.signatures["serving_default"](tf.constant(images)).values()
    outputs = result.numpy()
    print(outputs.tolist())
    np.testing.assert_allclose(outputs, np.load("expected.npy"), rtol=1e-3)
