# /// script
# dependencies = ["tensorflow"]
#
# [tool.farm]
# title = "sobel_edges fails with cuDNN status 1002 when a second cuDNN is installed"
# source = "https://github.com/openxla/xla/issues/43449"
# reported = { tensorflow = "2.21.0", cudnn = "9.20" }
# axis = "cudnn"
# select = { tensorflow = "2.21.0", cudnn = "9.19..9.21" }
# behind = { cudnn = "9.22" }
# symptom = [{ kind = "exception", match = '\b1002\b|SUBLIBRARY_VERSION_MISMATCH' }]
# gpu = "prefer"
# reduction = "the failing cuDNN call, made directly in place of the reported op. That the reporter's failure has the same cause is likely, but not confirmed on a GPU"
# limits = { timeout = "180s" }
# ///
"""cuDNN returns 1002, SUBLIBRARY_VERSION_MISMATCH, while it finalizes a tensor descriptor.

With a GPU this runs the reported op. On the CPU that op never reaches cuDNN and always passes, so with
no GPU it finalizes such a descriptor itself.
"""

import ctypes
import os

# From cudnn_graph.h.
TENSOR_DESCRIPTOR = 17
BYTE_ALIGNMENT, DATA_TYPE, DIMENSIONS, STRIDES, UNIQUE_ID = 900, 901, 902, 903, 906
TYPE_DATA_TYPE, TYPE_INT64 = 1, 3
FLOAT = 0


def reported_op():
    import tensorflow as tf

    with tf.device("/GPU:0"):
        logits = tf.raw_ops.LogSoftmax(logits=tf.random.uniform([4, 8, 8, 1], dtype=tf.float32))
        print(tf.image.sobel_edges(logits).numpy().shape)


def reduction():
    cudnn = ctypes.CDLL("libcudnn.so.9")
    cudnn.cudnnGetVersion.restype = ctypes.c_size_t
    print("No GPU: calling cuDNN", cudnn.cudnnGetVersion(), "directly")

    def call(name, *arguments):
        status = getattr(cudnn, name)(*arguments)
        if status:
            raise RuntimeError(f"{name} returned cuDNN status {status} for a CUDNN_BACKEND_TENSOR_DESCRIPTOR")

    tensor = ctypes.c_void_p()
    call("cudnnBackendCreateDescriptor", TENSOR_DESCRIPTOR, ctypes.byref(tensor))
    for attribute, kind, values in (
        (DATA_TYPE, TYPE_DATA_TYPE, [FLOAT]),
        (DIMENSIONS, TYPE_INT64, [4, 1, 8, 8]),
        (STRIDES, TYPE_INT64, [64, 1, 8, 1]),
        (UNIQUE_ID, TYPE_INT64, [1]),
        (BYTE_ALIGNMENT, TYPE_INT64, [16]),
    ):
        array = ((ctypes.c_int64 if kind == TYPE_INT64 else ctypes.c_int) * len(values))(*values)
        call("cudnnBackendSetAttribute", tensor, attribute, kind, ctypes.c_int64(len(values)), array)
    call("cudnnBackendFinalize", tensor)


if os.environ.get("CUDA_VISIBLE_DEVICES", "all" if os.path.exists("/dev/nvidiactl") else ""):
    reported_op()
else:
    reduction()
