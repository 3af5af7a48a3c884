"""A bug to try farm on: int() refuses a tensor of shape [1]. Any script like this is a scenario."""

import tensorflow as tf

best = tf.argmax([[0.1, 0.7, 0.2]], axis=1)
print("class", int(best))
