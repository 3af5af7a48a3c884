"""Scripts that save an array where there is no NumPy."""

import io

import numpy as np


def saves(path, number):
    """Code that saves, as an array of one float, the value of the expression `number`."""
    file = io.BytesIO()
    np.save(file, [0.0])
    return (
        f"import pathlib, struct\npath = pathlib.Path({path!r})\npath.parent.mkdir(exist_ok=True)\n"
        f"path.write_bytes({file.getvalue()[:-8]!r} + struct.pack('<d', {number}))"
    )
