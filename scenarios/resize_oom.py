# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "ResizeNearestNeighborGrad with a huge size gets the process killed (13000 square here, 65534 in the report)"
# source = "https://github.com/tensorflow/tensorflow/issues/67626"
# reported = { tensorflow = "2.16.1" }
# applies = { tensorflow = ">=2" }
# symptom = [{ kind = "oom" }]
# accept = [{ kind = "exception", match = "InvalidArgumentError" }]
# limits = { memory = "2GiB" }
# ///
"""The op fills whatever size it is given, until the kernel kills it.

The report's size is 65534 x 65534, or 96 GiB. A smaller host refuses that outright, and TensorFlow
raises ResourceExhaustedError. So this asks for 3.8 GiB under a limit of 2 GiB, which ends as reported
whatever the host's RAM.
"""

import tensorflow as tf

SIDE = 13000

gradients = tf.ones([1, 8, 16, 3], tf.float64)
tf.raw_ops.ResizeNearestNeighborGrad(grads=gradients, size=[SIDE, SIDE], align_corners=True)
