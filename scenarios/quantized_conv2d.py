# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "QuantizedConv2D aborts on a zero-width input"
# source = "https://github.com/tensorflow/tensorflow/issues/59927"
# reported = { tensorflow = "2.13.0" }
# applies = { tensorflow = ">=2" }
# symptom = [{ kind = "crash", match = "Check failed: out_cols" }]
# accept = [{ kind = "exception", match = "InvalidArgumentError" }]
# ///
"""A bad shape should raise an exception, not end the process."""

import tensorflow as tf


def quantized_zeros(shape):
    return tf.bitcast(tf.zeros(shape, tf.uint8), tf.quint8)


tf.compat.v1.nn.quantized_conv2d(
    quantized_zeros([2, 1, 0, 1]),
    quantized_zeros([1, 1, 1, 1]),
    min_input=0.0,
    max_input=1.0,
    min_filter=0.0,
    max_filter=1.0,
    strides=[1, 128, 128, 1],
    padding="SAME",
)
