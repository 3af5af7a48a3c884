"""Timing case: random shifts of a batch of small images. Always exits 0 where the API exists."""

import time

import tensorflow as tf

shift = tf.keras.layers.RandomTranslation(0.1, 0.1)
images = tf.ones([64, 16, 16, 3])


def work():
    shift(images, training=True).numpy()


work()  # warm-up
wall, cpu = time.perf_counter(), time.process_time()
for _ in range(5):
    work()
print(f"wall={time.perf_counter() - wall:.4f} cpu={time.process_time() - cpu:.4f}")
