# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "conv2d inside Dataset.map fails when a GPU is visible"
# source = "https://github.com/tensorflow/tensorflow/issues/26411"
# reported = { tensorflow = "1.13.1" }
# symptom = [{ kind = "exception", match = "(?s)UnimplementedError.*NHWC" }]
# gpu = "require"
# ///
"""The op runs on the CPU, as a dataset's do, but in a layout that was chosen for the GPU.

It works on a host with no GPU, so a pass there would say nothing. Graph mode lets it run on 1.13 and 2.x.
"""

import tensorflow as tf

v1 = tf.compat.v1


def blur(image):
    kernel = tf.fill([3, 3, 1, 1], 1 / 9)
    return tf.nn.conv2d(image[None], kernel, strides=[1, 1, 1, 1], padding="SAME")[0]


with tf.Graph().as_default():
    images = tf.data.Dataset.from_tensor_slices(tf.random.uniform([4, 256, 256, 1])).map(blur)
    iterator = v1.data.make_initializable_iterator(images)
    blurred = iterator.get_next()
    with v1.Session() as session:
        session.run(iterator.initializer)
        print(session.run(blurred).shape)
