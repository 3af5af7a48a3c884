# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "Importing TensorFlow logs that it cannot register the cuDNN factory"
# source = "https://github.com/tensorflow/tensorflow/issues/62075"
# reported = { tensorflow = "2.14.0" }
# symptom = [{ kind = "output", match = "Unable to register cuDNN factory" }]
# ///
"""The error is only logged: the script exits 0, and it needs neither a GPU nor CUDA."""

import tensorflow as tf

print("GPUs:", tf.config.experimental.list_physical_devices("GPU"))
