# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "Time to import TensorFlow"
# metric = "import"
# ///
"""farm times the import itself, so there is nothing more to do."""

import tensorflow as tf

print(tf.__version__)
