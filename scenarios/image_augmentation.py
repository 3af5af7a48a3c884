# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "Random flips and rotations of a batch of images"
# metric = "time_augment"
# applies = { tensorflow = ">=2.2" }
# ///
"""Keras's augmentation layers, called eagerly as in a custom training loop."""

import tensorflow as tf

layers = tf.keras.layers
if not hasattr(layers, "RandomRotation"):  # experimental until 2.6
    layers = layers.experimental.preprocessing

flip, rotate = layers.RandomFlip("horizontal"), layers.RandomRotation(0.05)
images = tf.random.uniform([16, 32, 32, 3], seed=1)


def time_augment():
    rotate(flip(images, training=True), training=True).numpy()
