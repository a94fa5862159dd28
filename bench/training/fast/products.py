"""The CPU's matrix products: torch's own, or oneDNN's, which are twice as fast in fp32 on some processors."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from bench.models.devices import device_name
from tasks.files import aside, cache_folder, digest

Linear = Callable[[Tensor, Tensor, Tensor], Tensor]
_TOKENS = 1024
_NARROWEST = 128  # below it, a product's time is too short to measure, or to matter
_CLEAR_LEAD = 1.1  # below it, two machines of one kind would often choose differently


def _product(values: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(values, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(values, weight)
        return _product(values, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        values, weight = ctx.saved_tensors
        if len(weight) <= weight.shape[1]:  # the first factor is copied, so the narrower one stands there
            of_weight = _product(gradient.T, values.T)
        else:
            of_weight = _product(values.T, gradient.T).T
        return _product(gradient, weight.T), of_weight, gradient.sum(0)


PRODUCTS: dict[str, Linear] = {"torch": linear}
if torch.backends.mkldnn.is_available():
    PRODUCTS["oneDNN"] = _OneDnnLinear.apply


def faster_products(width: int) -> str:
    """For an encoder of that width in fp32. The two round differently, so the first answer is cached for all runs."""
    if width < _NARROWEST:
        return "torch"
    key = digest([device_name(torch.device("cpu")), torch.__version__, width])
    path = cache_folder() / "products" / key
    if not path.is_file():
        rates = {name: _training_rate(function, width) for name, function in PRODUCTS.items()}
        faster = "oneDNN" if rates.get("oneDNN", 0) > _CLEAR_LEAD * rates["torch"] else "torch"
        with suppress(OSError):
            (fresh := aside(path)).write_text(faster)
            with suppress(FileExistsError):  # of workers that measure at once, the first decides
                os.link(fresh, path)
            fresh.unlink()
    return "oneDNN" if path.is_file() and path.read_text() == "oneDNN" else "torch"


def best_rate(device: torch.device, *, bf16: bool, quick: bool = False) -> float:
    """The most floating-point operations a second that a large square product reaches, on a GPU or one core."""
    size = (8192 if device.type == "cuda" else 1024) // (2 if quick else 1)
    matrix = torch.randn(size, size, device=device, dtype=torch.bfloat16 if bf16 else torch.float32)
    functions = [linear] if bf16 or device.type == "cuda" else PRODUCTS.values()
    products = [partial(function, matrix, matrix, matrix[0]) for function in functions]
    return 2 * size**3 / min(_quickest(product, device, 8) for product in products)


def _training_rate(function: Linear, width: int) -> float:
    values, weight, bias = (
        torch.ones(shape, requires_grad=True) for shape in ((_TOKENS, width), (4 * width, width), (4 * width,))
    )

    def step() -> None:
        output = function(values, weight, bias)
        torch.autograd.grad(output, (values, weight, bias), output.detach())

    return 1 / _quickest(step, values.device, 4)


def _quickest(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """On a CPU by this thread's clock, which other processes disturb less."""
    clock, times = time.perf_counter if device.type == "cuda" else time.thread_time, []
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(repeats):
        started = clock()
        work()
        torch.get_device_module(device).synchronize()
        times.append(clock() - started)
    torch.set_num_threads(threads)
    return min(times)
