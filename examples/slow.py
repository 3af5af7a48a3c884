"""A slowdown to try farm on: shifting a batch of small images."""

import time

import tensorflow as tf

layer, batch = tf.keras.layers.RandomTranslation(0.2, 0.2), tf.zeros([32, 8, 8, 1])
layer(batch, training=True)  # the first call sets things up
started = time.process_time()
for _ in range(3):
    layer(batch, training=True)
print(f"took {time.process_time() - started:.4f} s")
