"""An adapted Discretization layer should give the same bins after it is rebuilt from its config."""

import keras
import numpy as np

values = np.arange(12, dtype="float32")
layer = keras.layers.Discretization(num_bins=3)
layer.adapt(values)
rebuilt = keras.layers.Discretization.from_config(layer.get_config())
assert np.array_equal(rebuilt(values), layer(values)), "the bins differ"
