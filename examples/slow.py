"""A slowdown to try farm on: zooming a batch of small images."""

import time

import tensorflow as tf

zoom, batch = tf.keras.layers.RandomZoom(0.2), tf.zeros([32, 8, 8, 1])
zoom(batch, training=True)  # the first call sets things up
started = time.process_time()
for _ in range(10):
    zoom(batch, training=True)
print(f"took {time.process_time() - started:.4f} s")
