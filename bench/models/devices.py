"""What this process can compute on, and in which precision."""

import ctypes
import platform

import torch

from tasks.errors import InputError, first_line

GPU_FIX = "Install a build of torch that suits this GPU and its driver (pytorch.org/get-started), or update the driver"
_MALLOC_OPTIONS = {-1: 2**30, -2: 2**26, -3: 2**25}  # M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD, in bytes


def gpu_problem(index: int = 0) -> str:
    """Why torch cannot compute on that GPU, or nothing if it can. Being counted proves neither driver nor build."""
    try:
        ones = torch.ones(2, 2, device=torch.device("cuda", index))
        (ones @ ones).sum().item()
    except Exception as error:  # a CPU build, an old driver and an old GPU each raise their own kind
        return first_line(error)
    return ""


def driver_works() -> bool:
    """False if the driver is too old for this torch. Unlike `gpu_problem`, it takes no memory on a GPU."""
    return torch.cuda.is_available() or not torch.backends.cuda.is_built()


def unusable_gpu_note(problem: str) -> str:
    return f"torch cannot use the GPU ({problem}), so training runs on the CPU, which is far slower. {GPU_FIX}."


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and not gpu_problem() else "cpu")


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities().get("cpu_name") or platform.machine()


def has_bf16(device: torch.device) -> bool:
    """In hardware. Torch would also emulate it, several times more slowly than fp32."""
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


def prepare_process(threads: int) -> None:
    """Call it on the thread that trains."""
    torch.set_num_threads(threads)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each shape, and an evaluation has a thousand
    if platform.libc_ver()[0] == "glibc":  # which gives a step's memory back, only to fault it in again for the next
        for option, size in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, size)
