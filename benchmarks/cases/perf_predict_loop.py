"""Timing case: predict() on one row, many times. Always exits 0 where the API exists."""

import time

import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=(3,))])
row = np.ones((1, 3), "float32")


def work():
    model.predict(row, verbose=0)


work()  # warm-up
wall, cpu = time.perf_counter(), time.process_time()
for _ in range(25):
    work()
print(f"wall={time.perf_counter() - wall:.4f} cpu={time.process_time() - cpu:.4f}")
