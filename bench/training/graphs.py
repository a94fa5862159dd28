"""Replay whole training steps from CUDA graphs: Python cannot launch kernels as fast as a card finishes them."""

import warnings
from collections.abc import Callable

import torch

from bench.training.batches import Inputs, on_device

Step = Callable[[Inputs], None]


class CudaRecorder:
    """Warms up and captures on one side stream. The graphs never run at once, so they share their memory."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.pool = torch.cuda.graph_pool_handle()

    def warm_up(self, step: Step, inputs: Inputs) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*capturable=True")  # the optimiser cannot know that a capture follows
            step(inputs)
        torch.cuda.current_stream().wait_stream(self.stream)

    def capture(self, step: Step, inputs: Inputs) -> Callable[[], None]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            step(inputs)
        return graph.replay


class GraphedStep:
    """A step with one graph for each shape of batch.

    A shape's first batch trains without a graph and doubles as its warm-up. Capturing computes nothing. So every
    batch moves the weights and the optimiser's moments exactly once, and nothing has to be undone.
    """

    def __init__(self, step: Step, device: torch.device, recorder: CudaRecorder) -> None:
        self.step, self.device, self.recorder = step, device, recorder
        self.buffers: dict[tuple[torch.Size, ...], Inputs] = {}
        self.replays: dict[tuple[torch.Size, ...], Callable[[], None]] = {}

    def __call__(self, inputs: Inputs) -> None:
        shape = tuple(tensor.shape for tensor in inputs.values())
        if shape not in self.buffers:
            self.buffers[shape] = on_device(inputs, self.device)
            self.recorder.warm_up(self.step, self.buffers[shape])
            return
        for name, buffer in self.buffers[shape].items():
            buffer.copy_(inputs[name], non_blocking=True)
        if shape not in self.replays:
            self.replays[shape] = self.recorder.capture(self.step, self.buffers[shape])
        self.replays[shape]()
