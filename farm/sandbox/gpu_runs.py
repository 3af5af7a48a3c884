"""What only a run with a GPU needs: the compiled kernels, and the proof that the script used the GPU."""

from dataclasses import replace

from farm.model.run import Outcome
from farm.model.units import GIB, MIB
from farm.oracles.signatures import normalise, signature_of
from farm.sandbox.extras import Part, part
from farm.sandbox.hook_reports import HookReports
from farm.sandbox.interface import KERNELS, Channel, Sandbox, guest
from farm.sandbox.libraries import DRIVER
from farm.subjects.subject import Subject

SMALLEST_CONTEXT = 32 * MIB  # of GPU memory. A real one takes over 100 MiB
MOST_COPIED = 16 * MIB


def preflight_steps(subject: Subject) -> tuple[tuple[str, str], ...]:
    return subject.preflight or (("a write to memory", guest("preflight")),)


def kernel_cache(sandbox: Sandbox, channel: Channel) -> tuple[dict[str, str], Part | None]:
    """The driver's variables, and what the supervisor must do first.

    The driver wants to write in its cache. So a script gets its own folder, with links to the kept files.
    """
    if not sandbox.kernels:
        return {}, None
    kept = KERNELS if channel.has_mounts else str(sandbox.kernels)
    env = {"CUDA_CACHE_MAXSIZE": str(4 * GIB)}  # the most that the driver allows
    if sandbox.fills_kernels:  # all of them, and not only those that the preflight's ops need
        return env | {"CUDA_CACHE_PATH": kept, "CUDA_MODULE_LOADING": "EAGER"}, None
    own = f"{channel.scratch}/.farm/kernels"
    most_copied = min(MOST_COPIED, sandbox.limits.scratch // 8)
    copy = part("mounts", "mirror", caches=kept, work=own, most_copied=most_copied)
    return env | {"CUDA_CACHE_PATH": own}, copy


def with_gpu_use(outcome: Outcome, told: HookReports) -> Outcome:
    """A process that crashes or skips its exit handlers cannot tell. The GPU's memory then shows the use."""
    has_driver = any(library.family == DRIVER for library in outcome.libraries)
    took_memory = has_driver and (outcome.peak_gpu_bytes or 0) >= SMALLEST_CONTEXT
    notes = outcome.notes
    if told.gpu_chosen:
        notes += (f"the script asked for GPU {told.gpu_chosen}, and got the one that farm reserved for it",)
    if told.gpu_used or (took_memory and not told.gpu_hidden):
        return replace(outcome, notes=notes)
    if told.gpu_hidden:
        idle = "the script hid the GPU with CUDA_VISIBLE_DEVICES, so it ran on the CPU"
    elif has_driver:
        idle = "the script loaded the GPU's driver but never used the GPU, so it ran on the CPU"
    else:
        idle = "the script never loaded the GPU's driver, so it ran on the CPU"
    if signature_of(outcome):
        notes += ("the script was not seen to use the GPU before it failed",)
    return replace(outcome, notes=notes, idle=idle)


def why_it_failed(outcome: Outcome) -> str:
    signature = signature_of(outcome)
    hints = [line for line in outcome.stderr.splitlines() if "dlerror" in line or "cuInit" in line]
    hints = [line for line in hints if "libnvinfer" not in line]  # TensorRT is optional
    logged = normalise(hints[-1]) if hints else signature.text if signature else None
    return outcome.skip or logged or outcome.idle or "no reason was logged"
