"""Keras. Each `setup` makes the first call, which traces, so the times are those of later calls."""

import tensorflow as tf

from .common import once, random_array, small_model


class Call:
    @once
    def setup(self):
        self.model, self.row = small_model(), tf.constant(random_array(1, 32))
        self.time_call()

    def time_call(self):
        self.model(self.row).numpy()


class Predict:
    @once
    def setup(self):
        self.model, self.rows = small_model(), random_array(256, 32)
        self.time_predict()

    def time_predict(self):
        self.model.predict(self.rows, verbose=0)


class Train:
    @once
    def setup(self):
        self.model, self.x, self.y = small_model(), random_array(1024, 32), random_array(1024, 1)
        self.model.compile("adam", "mse")
        self.time_train_on_batch()

    def time_train_on_batch(self):
        self.model.train_on_batch(self.x[:32], self.y[:32])


class Fit:
    @once
    def setup(self):
        self.model, self.x, self.y = small_model(), random_array(1024, 32), random_array(1024, 1)
        self.model.compile("adam", "mse")
        self.time_epoch()

    def time_epoch(self):
        self.model.fit(self.x, self.y, verbose=0)
