"""The cost of a whole process: the time to import TensorFlow, and the memory to train a model."""

import tensorflow as tf

from .common import layers, random_array


class Import:
    # One import takes seconds, and the suite's own import has already brought the files into memory.
    repeat = 2
    warmup_time = 0

    def timeraw_import(self):
        return "import tensorflow"


class Memory:
    def peakmem_fit(self):
        """It includes the memory of the import. The memory of a GPU is not counted."""
        convolutions = [layers.Conv2D(32, 3, activation="relu") for _ in range(2)]
        head = [layers.GlobalAveragePooling2D(), layers.Dense(1)]
        model = tf.keras.Sequential([tf.keras.Input((64, 64, 3)), *convolutions, *head])
        model.compile("adam", "mse")
        model.fit(random_array(64, 64, 64, 3), random_array(64, 1), verbose=0)
