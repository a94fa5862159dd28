"""How the encoder reads a row's claim and evidence. Reports ask too, so torch is imported only for the heads."""

from typing import TYPE_CHECKING

from tasks import InputError, Task

if TYPE_CHECKING:
    from methods import Head, Method


class Architecture:
    """The pair as one text, classified from its classification token."""

    title = "[CLS] classifier"
    in_heading = ""  # after a task's title
    has_few_shapes = True  # so a step can be replayed from a CUDA graph
    takes_last_token = True  # as the one that stands for a row
    text = "pair"  # the view of a row that it classifies

    def check_task(self, task: Task) -> None:
        """Raises `InputError` if it cannot read the task's rows."""

    def heads(self, method: "Method") -> dict[str, "Head"]:
        """Raises `Unavailable` if the method cannot run under this architecture."""
        return method.network()

    def check(self, method: "Method") -> None:
        """Check the method, and the trainings that it needs."""
        from methods import Method

        if method.trains:
            self.heads(method)
        for need in method.needs().values():
            if isinstance(need, Method):
                self.check(need)


class KernelGatArchitecture(Architecture):
    """KernelGAT takes the place of the plain classifier on the pair."""

    title = "KernelGAT"
    in_heading = " with KernelGAT"
    has_few_shapes = False
    takes_last_token = False  # it compares the tokens after the first, which must have seen both texts
    text = "sentences"

    def check_task(self, task: Task) -> None:
        if task.first == "text":
            raise InputError(
                f"KernelGAT compares a claim with its evidence, and {task.name} has single texts. "
                "Use --architecture cls."
            )

    def heads(self, method: "Method") -> dict[str, "Head"]:
        from bench.models.kernelgat import KernelGat
        from methods import PAIR, Head, Unavailable, View, linear_head

        heads = method.network()
        replaced = [name for name, head in heads.items() if head == Head(PAIR, linear_head)]
        for name, head in heads.items():
            reads_pair = isinstance(head.reads, View) and head.reads.text == "pair"
            if name not in replaced and (reads_pair or head.build in replaced):
                raise Unavailable(
                    f"Its {name} head needs the pair's single encoding or classifier, which KernelGAT does not have. "
                    "Use --architecture cls."
                )
        return heads | dict.fromkeys(replaced, Head(View("sentences").tokens(), KernelGat))


ARCHITECTURES = {"cls": Architecture(), "kernelgat": KernelGatArchitecture()}
