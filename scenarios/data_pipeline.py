# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "One epoch of a tf.data pipeline"
# metric = "time_epoch"
# applies = { tensorflow = ">=2" }
# ///
"""Shuffle, map, batch and prefetch. Each call reads a whole epoch, so that no buffer flatters it."""

import tensorflow as tf


def standardize(row):
    return (row - tf.reduce_mean(row)) / (tf.math.reduce_std(row) + 1e-6)


rows = tf.data.Dataset.from_tensor_slices(tf.random.uniform([2048, 64], seed=1))
batches = rows.shuffle(512, seed=1).map(standardize).batch(32).prefetch(2)


def time_epoch():
    for _ in batches:
        pass
