"""A slowdown to try farm on: rotating a batch of small images."""

import time

import tensorflow as tf

rotate, batch = tf.keras.layers.RandomRotation(0.2), tf.zeros([512, 8, 8, 1])
rotate(batch, training=True)  # the first call sets things up
started = time.process_time()
for _ in range(10):
    rotate(batch, training=True)
print(f"took {time.process_time() - started:.4f} s")
