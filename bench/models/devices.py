"""What this process can compute on, and in which precision."""

import ctypes
import gc
import platform
import re

import torch

from tasks.errors import InputError

GPU_FIX = "Install a build of torch that suits this GPU and its driver (pytorch.org/get-started), or update the driver"
_MALLOC_OPTIONS = {-1: 2**30, -2: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, in bytes
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, the search for cycles slows the import of transformers
OTHER_GPUS = "choose other GPUs with CUDA_VISIBLE_DEVICES"
TRY_PLAIN = "To train without CUDA graphs, compiled code and bf16, add --plain"


def is_cuda_error(error: BaseException) -> bool:
    """Torch has a class for some of them, and raises those of cuBLAS, cuDNN and Triton as RuntimeError."""
    named = isinstance(error, RuntimeError) and re.search("CUDA|CUBLAS|cuDNN", str(error))
    return isinstance(error, torch.AcceleratorError | torch.OutOfMemoryError) or bool(named)


def means_full(problem: str) -> bool:
    """Whether a GPU's error says that its memory is taken, or that another program has it to itself."""
    return bool(re.search("out of memory|ALLOC_FAILED|busy or unavailable", problem))


def gpu_fix(problem: str) -> str:
    return f"Wait for the programs that use it, or {OTHER_GPUS}" if means_full(problem) else GPU_FIX


def driver_works() -> bool:
    """False if the driver is too old for this torch. Unlike `gpu_problem`, it takes no memory on a GPU."""
    return torch.cuda.is_available() or not torch.backends.cuda.is_built()


def cpu_fallback_note(problem: str) -> str:
    """The note for a sweep that has no usable GPU. A full one stops it: waiting for that is quicker than the CPU."""
    if means_full(problem):
        raise InputError(f"The GPU is full ({problem}). {gpu_fix(problem)}. An empty value chooses the CPU.")
    return f"torch cannot use the GPU ({problem}), so training runs on the CPU, which is far slower. {GPU_FIX}."


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities().get("cpu_name") or platform.machine()


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware has it. Torch would also emulate it, several times more slowly than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return native and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def uses_bf16(precision: str, device: torch.device) -> bool:
    """`precision` is auto, fp32 or bf16."""
    if precision == "bf16" and not has_bf16(device):
        raise InputError(
            f"{device_name(device)} has no native bf16, and emulating it is far slower than fp32. Use --precision auto"
        )
    return precision != "fp32" and has_bf16(device)


def require_plain_precision(precision: str, *, plain: bool) -> None:
    if plain and precision == "bf16":
        raise InputError("--plain trains in fp32, so it does not go with --precision bf16.")


def prepare_process(threads: int) -> None:
    """Call it on the thread that trains."""
    torch.set_num_threads(threads)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and an evaluation has a thousand
    if platform.libc_ver()[0] == "glibc":  # which gives a step's memory back, only to fault it in again for the next
        for option, size in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)
