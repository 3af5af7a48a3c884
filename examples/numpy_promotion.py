# /// script
# dependencies = ["numpy"]
#
# [tool.farm]
# title = "A uint8 scalar plus a Python int wraps around"
# symptom = [{ kind = "exception", match = "AssertionError" }]
# ///
"""farm bisect --package numpy --versions 1.22.. --scenario examples/numpy_promotion.py"""

import numpy as np

total = np.uint8(200) + 100
assert total == 300, f"got {total} as {total.dtype}"
