# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "A 3 x 3 convolution, on the GPU where there is one"
# metric = "time_convolution"
# applies = { tensorflow = ">=2" }
# gpu = "prefer"
# ///
"""The result stays on the device: farm waits for the GPU before it stops the clock."""

import tensorflow as tf

images = tf.random.normal([16, 56, 56, 64], seed=1)
kernel = tf.random.normal([3, 3, 64, 64], seed=2)


def time_convolution():
    tf.nn.conv2d(images, kernel, strides=1, padding="SAME")
