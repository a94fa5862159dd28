"""Keep stages away from GPUs that are full or unusable. Ray counts GPUs, and knows nothing of their state."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple


class Gpu(NamedTuple):
    node: str  # Ray's id of it
    device: str  # as CUDA_VISIBLE_DEVICES names it there
    host: str = ""

    def __str__(self) -> str:
        return f"GPU {self.device} of {self.host}"


@dataclass
class GpuRoster:
    """A GPU on which a stage fails is barred, unless the stage fails on all others too, and so is at fault itself."""

    counts: Mapping[str, int] = field(default_factory=dict)  # the GPUs of each living node
    unusable: dict[Gpu, str] = field(default_factory=dict)  # with torch's reason
    failed_on: dict[str, set[Gpu]] = field(default_factory=dict)  # by the stage's key

    @property
    def barred(self) -> set[Gpu]:
        return set(self.unusable).union(*self.failed_on.values())

    @property
    def has_only_unusable(self) -> bool:
        return any(self.counts.values()) and not self.count_without(self.unusable.keys())

    def count_without(self, gpus: Set[Gpu]) -> int:
        return sum(self.counts.values()) - sum(gpu.node in self.counts for gpu in gpus)

    def allows(self, gpu: Gpu, key: str) -> bool:
        """Whether that stage may start there. If every GPU is barred, it takes one that it has not tried."""
        for avoided in (self.barred, self.unusable.keys() | self.failed_on.get(key, set())):
            if self.count_without(avoided) > 0:
                return gpu not in avoided
        return gpu not in self.unusable

    def note_failure(self, gpu: Gpu, key: str) -> bool:
        """Bar the GPU on which that stage failed, and return whether the stage has another one to try."""
        tried = self.failed_on.pop(key, set()) | {gpu}
        if self.count_without(tried | self.unusable.keys()) > 0:
            self.failed_on[key] = tried
        return key in self.failed_on
