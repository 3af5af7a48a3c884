"""Ops outside a tf.function: the fixed cost of each one, and two large kernels."""

import tensorflow as tf

from .common import once, random_array, wait_for


class Small:
    @once
    def setup(self):
        self.array = random_array(8, 8)
        self.x, self.weights = tf.constant(self.array), tf.Variable(self.array)

    def time_100_adds(self):
        total = self.x
        for _ in range(100):
            total = total + self.x
        total.numpy()

    def time_100_numpy_round_trips(self):
        for _ in range(100):
            tf.convert_to_tensor(self.array).numpy()

    def time_gradient(self):
        with tf.GradientTape() as tape:
            y = self.x
            for _ in range(10):
                y = tf.tanh(y @ self.weights)
        tape.gradient(y, self.weights).numpy()


class Large:
    @once
    def setup(self):
        self.matrix = tf.constant(random_array(512, 512))
        self.images = tf.constant(random_array(8, 56, 56, 32))
        self.kernel = tf.constant(random_array(3, 3, 32, 32))

    def time_matmul(self):
        wait_for(self.matrix @ self.matrix)

    def time_conv2d(self):
        wait_for(tf.nn.conv2d(self.images, self.kernel, strides=1, padding="SAME"))
