"""tf.data. Each call reads a whole epoch, so that no buffer is filled before the clock starts."""

import tensorflow as tf

from .common import once, random_array


def from_memory(rows):
    return tf.data.Dataset.from_tensor_slices(rows).shuffle(256, seed=0).map(lambda row: row * 2 - 1)


def from_generator(rows):
    return tf.data.Dataset.from_generator(lambda: rows[:128], output_signature=tf.TensorSpec([32]))


def from_tfrecord(rows):
    with tf.io.TFRecordWriter("rows.tfrecord") as writer:
        for row in rows:
            example = tf.train.Example()
            example.features.feature["row"].float_list.value.extend(row.tolist())
            writer.write(example.SerializeToString())
    features = {"row": tf.io.FixedLenFeature([32], tf.float32)}
    return tf.data.TFRecordDataset("rows.tfrecord").map(
        lambda text: tf.io.parse_single_example(text, features)
    )


SOURCES = {"memory": from_memory, "generator": from_generator, "tfrecord": from_tfrecord}


class Pipeline:
    params = tuple(SOURCES)
    param_names = ("source",)

    @once
    def setup(self, source):
        self.batches = SOURCES[source](random_array(1024, 32)).batch(32).prefetch(2)
        self.time_epoch(source)

    def time_epoch(self, source):
        for _ in self.batches:
            pass
