"""Whether a report seems to need a GPU."""

import re
from typing import Literal

from farm.triage.reading.symptom import Symptom

Need = Literal["no", "prefer", "require"]

_HIDES_GPU = re.compile(r"""CUDA_VISIBLE_DEVICES['"]\]? ?[=,] ?['"](?:-1)?['"]|set_visible_devices\(\[\]""")
_PLACES_ON_GPU = re.compile(
    r"""(?im)^[^#\n]{0,200}(?:device\(f?['"][/\w:]{0,12}gpu[^\n]{0,20}$"""
    r"""|devices\(['"]GPU['"]\)\[|CuDNN(?:LSTM|GRU))"""
    r"|^[\w.]{0,60}set_memory_growth\(\w+\["
)
# PyTorch and JAX, unless the script first asks whether there is a GPU.
_NAMES_A_DEVICE = re.compile(
    r"""(?m)^[^#\n]{0,200}(?:\.cuda\(|(?:device ?= ?|device\(|devices\(|\.to\()f?['"](?:cuda|mps|gpu)\b)"""
)
_PLACES_ON_CPU = re.compile(r"""(?i)device\(['"][/\w:]{0,12}cpu""")
_DEVICE_BLOCK = re.compile(r"""(?im)^[ \t]*with tf\.device\(['"][/\w:]{0,12}([cg]pu)""")
_CUDA_ERROR = re.compile(
    r"(?i)cudnn|cublas|cusolver|cufft|cuda_|cuda error|\bnccl|GpuLaunchKernel|\bptxas|gpu_\w+\."
    r"|cudart|(?:lib|nv)cuda\b|nvinfer|GPU->CPU|CPU->GPU"
)
_ANY_DEVICE = re.compile(
    r"(?i)\bboth\b[^.]{0,12}\b[cg]pus? (?:and|&) (?:on |the )*[cg]pu"
    r"|\bwith (?:or|and) without (?:a )?gpu"
    r"|\b(?:no|without(?: an?y?)?) gpu\b|\bcpu[ -]only"
    r"|\bonly (?:\w+ ){0,2}on (?:the |a )?cpu"
    r"|gpu is not (?:needed|required)"
    r"|\b(?:also|too)\b[^.]{0,20}\bon (?:the )?cpu|on (?:the )?cpu (?:too|as well)"
    r"|\b(?:works|fine) on (?:the |a )?gpu"
)
_ON_GPU = re.compile(
    r"(?i)\b(?:on|with|using) (?:the |an? |my |nvidia |multiple |two )*gpus?\b"
    r"|\bgpu[ -](?:only|kernel|device|specific)"
    r"|\b(?:works?|fine|correct\w*|ok|passes)\b[^.]{0,25}\bon (?:the |a )?cpu"
    r"|\bgpu (?:is )?(?:available|enabled)"
    r"|(?:\bnot|n't) (?:happen|occur|crash|fail|reproduc)\w* on (?:the )?cpu"
    r"|\bcpu (?:works|is fine)|\bcpu (?:and|vs\.?) gpu"
)
_GPU_IN_USE = re.compile(r"Created (?:TensorFlow )?device \S*GPU|task:0/device:GPU:\d|Loaded cuDNN version")


def _tries_both_devices(code: str) -> bool:
    """With no GPU, TensorFlow runs both blocks on the CPU, where the bug may show too."""
    return {"cpu", "gpu"} <= {device.lower() for device in _DEVICE_BLOCK.findall(code)}


def gpu_need(code: str, prose: str, output: list[str], symptom: Symptom) -> tuple[Need, str] | None:
    """The header's `gpu` and the reason for it, or None if the report does not show which device was used."""
    if _HIDES_GPU.search(code):
        return "no", "the script hides the GPU"
    if _tries_both_devices(code) and not _CUDA_ERROR.search(symptom.evidence):
        return "prefer", "the script runs its code on the CPU and on a GPU"
    if _PLACES_ON_GPU.search(code) or (_NAMES_A_DEVICE.search(code) and "is_available" not in code):
        return "require", "the script asks for a GPU"
    if "Unable to register" in symptom.evidence:
        return "no", ""  # this is logged on import, with or without a GPU
    if _CUDA_ERROR.search(symptom.evidence):
        return "require", "the error comes from CUDA"
    if _ANY_DEVICE.search(prose) or _PLACES_ON_CPU.search(code):
        return "no", "the report shows the problem on the CPU"
    if said := _ON_GPU.search(prose):
        return "require", f'the report says "{said[0]}"'
    if any(_GPU_IN_USE.search(line) for line in output):
        return "prefer", "the log shows a GPU in use"
    return None
