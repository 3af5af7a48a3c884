import functools

import numpy as np
import tensorflow as tf

# TensorFlow imports Keras at its first use. Doing that here saves each benchmark from doing it again.
layers = tf.keras.layers


def once(setup):
    """asv calls `setup` before every timed call. With this, the objects that it made and warmed are kept."""
    done = set()

    @functools.wraps(setup)
    def setup_once(self, *params):
        if (self, params) not in done:
            setup(self, *params)
            done.add((self, params))

    return setup_once


def wait_for(tensor):
    """A GPU works in the background. Reading one number waits for it, and does not copy the whole result."""
    tf.reduce_sum(tensor).numpy()


def random_array(*shape):
    return np.random.default_rng(0).random(shape, dtype="float32")


def small_model():
    """It has 32 inputs and one output. It is small, so that the time is TensorFlow's and not arithmetic."""
    hidden = [layers.Dense(64, activation="relu") for _ in range(2)]
    return tf.keras.Sequential([tf.keras.Input((32,)), *hidden, layers.Dense(1)])
