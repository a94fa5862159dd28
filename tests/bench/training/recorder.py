"""A stand-in for CUDA graphs that works on any device."""

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from bench.training.fast.graphs import BrokenCapture


class StandInRecorder:
    """As in a CUDA graph, capturing computes nothing, and a replay repeats the operations without their Python."""

    def __init__(self):
        self.captures = 0

    def warm_up(self, work):
        work()

    def capture(self, work):
        self.captures += 1
        with Recording() as recording:
            work()
        recording.undo()
        return recording.replay


class Recording(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.overwritten = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if torch.Tag.data_dependent_output in func.tags:
            raise BrokenCapture(f"{func} reads a value")
        if func.is_view or torch.Tag.inplace_view in func.tags:  # it computes nothing
            return func(*args, **kwargs)
        given = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False)) | kwargs
        written = tensors_of([given.get(argument.name) for argument in func._schema.arguments if argument.is_write])
        self.overwritten += [(tensor, tensor.clone()) for tensor in written]
        result = func(*args, **kwargs)
        read = {tensor.untyped_storage()._cdata for tensor in tensors_of(given)}
        made = {place: new for place, new in enumerate(tensors_of(result)) if new.untyped_storage()._cdata not in read}
        self.overwritten += [(tensor, torch.zeros_like(tensor)) for tensor in made.values()]
        self.operations.append((func, *tree_map_only(Tensor, memory_of, (args, kwargs)), made))
        return result

    def undo(self):
        for tensor, before in reversed(self.overwritten):
            tensor.copy_(before)

    def replay(self):
        for func, args, kwargs, made in self.operations:
            results = tensors_of(func(*args, **kwargs))
            for place, tensor in made.items():
                tensor.copy_(results[place])


def memory_of(tensor):
    """A graph holds addresses, and knows nothing of autograd or of a later change of shape."""
    return tensor.data


def tensors_of(values):
    return [memory_of(value) for value in tree_leaves(values) if isinstance(value, Tensor)]
