"""What every kind of stage is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from bench.planning.stages import Stage
from bench.training.loop import Curves
from methods import MethodWithBias, Needed
from methods.plugins.objects import pickled, unpickled
from methods.registry import adopt


@dataclass(frozen=True)
class Job:
    """One stage, with all that it reads of earlier ones."""

    stage: Stage  # without its `needs`
    sets: frozenset[str] = frozenset()  # the text digests of those to score
    needed: Needed = field(default_factory=Needed)
    needed_on_validation: Needed = field(default_factory=Needed)
    weights: bytes | None = None  # those that it starts from
    only_score: bool = False  # from its `weights`, with no training
    keep_weights: bool = False
    graphs: bool = True  # whether its steps may be captured as CUDA graphs
    log: bool = False  # whether its curves are wanted

    def __reduce__(self) -> tuple[Callable[[bytes], "Job"], tuple[bytes]]:
        """Pickle it with the user's code, which no other process can import: its method, and the bias model named."""
        work = self.stage.work
        return _unpickled_job, (pickled((vars(self), work.bias_model if isinstance(work, MethodWithBias) else None)),)


def _unpickled_job(content: bytes) -> Job:
    fields, bias = unpickled(content)
    if bias:
        adopt(type(bias))
    return Job(**fields)


class Progress(NamedTuple):
    share: float
    curves: Curves


Report = Callable[[Progress], None]
