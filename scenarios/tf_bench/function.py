"""tf.function: calling it, tracing it, and a training step with and without XLA."""

import tensorflow as tf

from .common import once, random_array, small_model


def chain(x):
    for _ in range(20):
        x = tf.tanh(x) + 1
    return x


class Call:
    @once
    def setup(self):
        self.x = tf.constant(random_array(8))
        self.double = tf.function(lambda x: x * 2, autograph=False)
        self.double(self.x)

    def time_20_calls(self):
        for _ in range(20):
            y = self.double(self.x)
        y.numpy()


class Trace:
    @once
    def setup(self):
        self.time_trace()  # AutoGraph converts the source only the first time

    def time_trace(self):
        tf.function(chain).get_concrete_function(tf.TensorSpec([8]))


class Train:
    params = (False, True)
    param_names = ("xla",)

    @once
    def setup(self, xla):
        model, optimizer = small_model(), tf.keras.optimizers.Adam()
        optimizer.build(model.trainable_variables)

        @tf.function(jit_compile=xla)
        def step(x, y):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
            variables = model.trainable_variables
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
            return loss

        self.step, self.x, self.y = step, tf.constant(random_array(64, 32)), tf.constant(random_array(64, 1))
        self.time_10_steps(xla)

    def time_10_steps(self, xla):
        for _ in range(10):
            loss = self.step(self.x, self.y)
        loss.numpy()
