from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn.functional import cosine_similarity, cross_entropy

from bench.models.architectures import ARCHITECTURES
from bench.models.kernelgat import KernelGat, Kernels, log_counts, readout
from methods import PAIR, Head, Method, TrainingSet, Unavailable
from methods.registry import ALL, find_method
from tasks import InputError, Row
from tasks.loading import load_task
from tasks.recipe import Recipe
from tests.bench.training.support import ROWS, fit, path_of, started

RECIPE = Recipe(lr=1e-3, max_length=32, architecture="kernelgat")
SENTENCES = [row.evidence[0] for row in ROWS]
SEVERAL = [row._replace(evidence=tuple(SENTENCES[index : index + index % 7])) for index, row in enumerate(ROWS[:13])]


def features(cosines):
    return log_counts(Kernels().to(cosines.dtype)(cosines[None], cosines.new_ones(len(cosines), 1)))[0, 0]


def test_kernel_features():
    values = features(torch.tensor([0.9, 0.5], dtype=torch.float64))
    assert len(values) == 21
    assert values[[0, 1, 5]].tolist() == pytest.approx([-23.025851, -0.124955, -0.122524], abs=1e-6)


def test_the_kernels_gradient_matches_finite_differences():
    torch.manual_seed(0)
    cosines = torch.cat([2 * torch.rand(3, 4) - 1, torch.full((3, 1), 0.999)], 1).double().requires_grad_()
    members = torch.eye(2).double()[[0, 1, 1, 0, 1]]
    assert torch.autograd.gradcheck(lambda cosines: Kernels().double()(cosines, members), [cosines])


def test_readout():
    log_p = readout(torch.tensor([1.0, 0]).double(), torch.tensor([[1, 0.5, -1], [2, 0, -1]]).double())
    assert log_p.exp().tolist() == pytest.approx([0.646630, 0.285272, 0.068098], abs=1e-6)
    assert cross_entropy(log_p, torch.tensor(0)).item() == pytest.approx(0.435981, abs=1e-6)


def by_the_formulas(head, nodes, pooled, claim_length):
    """One token at a time. `nodes` hold their states from [CLS] on."""

    def phi(token, others):
        return features(cosine_similarity(token[None], others))

    scores, logits = [], []
    for own, x in zip(nodes, pooled, strict=True):
        scores.append(head.node_score(torch.stack([phi(t, own[claim_length:]) for t in own[1:claim_length]]).mean(0)))
        messages = [torch.cat([head.edge_score(phi(t, own[1:])) for t in n[1:]]).softmax(0) @ n[1:] for n in nodes]
        shares = torch.cat([head.gate(torch.cat([x, message])) for message in messages]).softmax(0)
        logits.append(head.classifier(torch.cat([x, shares @ torch.stack(messages)])))
    return (torch.cat(scores).softmax(0) @ torch.stack(logits).softmax(-1)).log()


def test_a_batch_gives_what_the_formulas_give_for_each_row_alone():
    torch.manual_seed(0)
    head, states, pooled = KernelGat(6, 3).double().eval(), torch.randn(6, 9, 6).double(), torch.randn(6, 6).double()
    nn.init.normal_(head.classifier[-1].weight)
    nn.init.normal_(head.node_score.weight, std=0.05)
    nn.init.normal_(head.edge_score.weight, std=0.05)
    lengths, claims, counts = map(torch.tensor, ([9, 5, 7, 6, 8, 9], [3, 3, 3, 4, 5, 5], [3, 1, 2]))
    nodes = [node[:length] for node, length in zip(states, lengths, strict=True)]
    expected = [by_the_formulas(head, nodes[a:b], pooled[a:b], claims[a]) for a, b in ((0, 3), (3, 4), (4, 6))]
    ours = head(states, torch.arange(9) < lengths[:, None], pooled, claims, counts)
    torch.testing.assert_close(ours, torch.stack(expected))


def test_each_of_the_first_five_sentences_is_encoded_after_the_claim(encoder_folder):
    rows = [Row("", "Ada lives", ("Avon", "Bray", "Cork", "Dent", "Eton", "river"), 0), Row("", "Bo", (), 1)]
    with started(path := path_of(encoder_folder, RECIPE), Method()) as ours:
        (inputs,), _ = ours.batcher.evaluation(rows, tokens=99)
    texts = [path.tokens.tokenizer.decode(example[0]) for example in path.tokens.of(rows, "sentences")]
    assert texts[3:] == ["[CLS] ada lives [SEP] dent [SEP]", "[CLS] ada lives [SEP] eton [SEP]", "[CLS] bo [SEP] [SEP]"]
    assert inputs["sentence counts"].tolist() == [5, 1]
    assert inputs["claim lengths"].tolist() == [4, 4, 4, 4, 4, 3]


@pytest.mark.parametrize("name", ["bert", "cicr-sum"])
def test_packed_training_follows_padded_training(encoder_folder, name):
    packed, padded = (
        fit(path_of(encoder_folder, RECIPE, packed=packed), find_method(name), data=TrainingSet(SEVERAL))
        for packed in (True, False)
    )
    assert packed == pytest.approx(padded, abs=1e-4)


def test_only_a_method_that_needs_the_pairs_single_encoding_is_unavailable():
    class Gated(Method):
        def network(self):
            return super().network() | {"gate": Head(PAIR, lambda width, classes: nn.Linear(width, 1))}

    class Combines(Method):
        trains = False

        def needs(self):
            return {"gated": Gated()}

    for name in ALL:
        ARCHITECTURES["kernelgat"].check(find_method(name))
    for method in (Gated(), Combines(), find_method("self-debias")):
        ARCHITECTURES["cls"].check(method)
        with pytest.raises(Unavailable, match="Use --architecture cls"):
            ARCHITECTURES["kernelgat"].check(method)


def test_clever_runs_on_kernelgat(run, out):
    assert run("--methods", "clever", "--architecture", "kernelgat").status == 0
    assert "clever" in (out / "towns/summary.csv").read_text()


def test_single_texts_are_refused():
    task = replace(load_task("demo"), first="text")
    ARCHITECTURES["cls"].check_task(task)
    with pytest.raises(InputError, match=r"demo has single texts\. Use --architecture cls"):
        ARCHITECTURES["kernelgat"].check_task(task)
