"""A whole training run, for `farm shrink`. One call in it fails on TensorFlow 2.5 to 2.12."""

import json
import math
import time

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

CONFIG = {"rows": 512, "features": 12, "classes": 4, "batch": 32, "epochs": 3, "rate": 0.01}


def make_data(rows, features, classes, seed=0):
    generator = np.random.RandomState(seed)
    centres = generator.normal(size=(classes, features))
    labels = generator.randint(classes, size=rows)
    points = centres[labels] + 0.3 * generator.normal(size=(rows, features))
    return points.astype("float32"), labels.astype("int64")


def standardise(train, test):
    mean, spread = train.mean(axis=0), train.std(axis=0) + 1e-6
    return (train - mean) / spread, (test - mean) / spread


def batches(points, labels, size, shuffle):
    data = tf.data.Dataset.from_tensor_slices((points, labels))
    if shuffle:
        data = data.shuffle(len(points), seed=1)
    return data.batch(size).prefetch(1)


def build_model(features, classes):
    inputs = tf.keras.Input(shape=(features,))
    hidden = tf.keras.layers.Dense(32, activation="relu")(inputs)
    hidden = tf.keras.layers.Dropout(0.1)(hidden)
    hidden = tf.keras.layers.Dense(16, activation="relu")(hidden)
    return tf.keras.Model(inputs, tf.keras.layers.Dense(classes)(hidden))


def rate_at(epoch):
    return CONFIG["rate"] * 0.5 * (1 + math.cos(math.pi * epoch / CONFIG["epochs"]))


def evaluate(model, data):
    accuracy = tf.keras.metrics.SparseCategoricalAccuracy()
    for points, labels in data:
        accuracy.update_state(labels, model(points, training=False))
    return float(accuracy.result())


def agreement_under_noise(model, points, copies=4):
    sample = tf.convert_to_tensor(points[:8])
    repeated = tnp.tile(sample, copies)
    repeated = tf.reshape(repeated, (-1, points.shape[1]))
    noisy = repeated + tf.random.normal(tf.shape(repeated), stddev=0.05)
    votes = tf.reshape(tf.argmax(model(noisy), axis=1), (-1, copies))
    return float(tf.reduce_mean(tf.cast(votes == votes[:, :1], tf.float32)))


def main():
    tf.random.set_seed(7)
    points, labels = make_data(CONFIG["rows"], CONFIG["features"], CONFIG["classes"])
    split = int(0.8 * len(points))
    train_points, test_points = standardise(points[:split], points[split:])
    train = batches(train_points, labels[:split], CONFIG["batch"], shuffle=True)
    test = batches(test_points, labels[split:], CONFIG["batch"], shuffle=False)

    model = build_model(CONFIG["features"], CONFIG["classes"])
    optimizer = tf.keras.optimizers.SGD(CONFIG["rate"], momentum=0.9)
    loss_of = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)

    @tf.function
    def step(batch_points, batch_labels):
        with tf.GradientTape() as tape:
            loss = loss_of(batch_labels, model(batch_points, training=True))
        gradients = tape.gradient(loss, model.trainable_variables)
        gradients, _ = tf.clip_by_global_norm(gradients, 5.0)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return loss

    history = []
    for epoch in range(CONFIG["epochs"]):
        start = time.time()
        optimizer.learning_rate.assign(rate_at(epoch))
        losses = [float(step(*batch)) for batch in train]
        record = {"epoch": epoch, "loss": sum(losses) / len(losses)}
        record["accuracy"] = evaluate(model, test)
        if epoch > 0:
            record["agreement"] = agreement_under_noise(model, test_points)
        record["seconds"] = round(time.time() - start, 2)
        history.append(record)
        print(record)

    best = max(history, key=lambda record: record["accuracy"])
    print("best epoch:", best["epoch"])
    with open("history.json", "w") as file:
        json.dump(history, file)


if __name__ == "__main__":
    main()
