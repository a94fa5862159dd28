"""Workers whose GPUs are made up. They train on the CPU."""

import sys
from dataclasses import replace

import torch

from bench.execution import forecast
from bench.execution.ray import actor
from bench.execution.ray import pool as ray_pool
from bench.execution.ray.local_ray import importing_ray


class MockActor(actor.Actor):
    states = ()

    def _try(self, gpu):
        if gpu:
            cpu = forecast.measure_hardware(torch.device("cpu"))
            actor.gpu_problem = lambda: "no kernel image" if self.states[int(gpu.device)] == "old" else ""
            actor.measure_hardware = lambda device: replace(cpu, kind="cuda", name="Mock")
        return super()._try(gpu)


def install(gpus):
    """Call it in the command's process, with a word for each GPU, as in "free,old". This module travels along."""
    with importing_ray():
        from ray import cloudpickle
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    ray_pool.Actor, MockActor.states = MockActor, gpus.split(",")
    torch.cuda.device_count = lambda: len(MockActor.states)
    torch.backends.cuda.is_built = lambda: False  # or the missing driver would be noticed
