"""Checks the driver inside the sandbox. With the argument `find`, it only looks for the GPU.

Without it, it also fills GPU memory and reads that back, for a subject with no preflight of its own.
"""

import ctypes
import sys


def main() -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status = getattr(driver, name)(*arguments)
        if status:
            raise RuntimeError(f"{name} returned CUDA error {status}")

    device, context = ctypes.c_int(), ctypes.c_void_p()
    memory, value = ctypes.c_uint64(), ctypes.c_uint32()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    if sys.argv[1:] == ["find"]:
        return
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), ctypes.c_size_t(4))
    call("cuMemsetD32_v2", memory, 42, ctypes.c_size_t(1))
    call("cuMemcpyDtoH_v2", ctypes.byref(value), memory, ctypes.c_size_t(4))
    if value.value != 42:
        raise RuntimeError("the GPU did not keep what was written to it")


if __name__ == "__main__":
    main()
