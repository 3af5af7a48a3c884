"""Saving and loading, in Keras's format and as a SavedModel. The files go in the run's working folder."""

import tensorflow as tf

from .common import once, random_array, small_model


class Keras:
    @once
    def setup(self):
        self.model = small_model()
        self.time_save()

    def time_save(self):
        self.model.save("model.keras")

    def time_load(self):
        tf.keras.models.load_model("model.keras")


class Network(tf.Module):
    def __init__(self):
        super().__init__()
        self.weights = [tf.Variable(random_array(32, 32)) for _ in range(4)]

    @tf.function(input_signature=[tf.TensorSpec([None, 32])])
    def __call__(self, x):
        for each in self.weights:
            x = tf.nn.relu(x @ each)
        return x


class SavedModel:
    @once
    def setup(self):
        self.network = Network()
        self.time_save()

    def time_save(self):
        tf.saved_model.save(self.network, "saved_model")

    def time_load(self):
        tf.saved_model.load("saved_model")
