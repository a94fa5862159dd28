"""The names that the manual has shown to users. Their programs rely on each, so the list only grows."""

from inspect import signature
from pkgutil import resolve_name

import pytest

MEMBERS = {
    "bench": "run evaluate load_results load_predictor StoredResults InputError RunFailed __version__",
    "bench:StoredResults": "summary scores predictions verdict",
    "tasks": "Row Task InputError",
    "methods": """
        Method JointBiasMethod FrozenBiasMethod MethodWithBias BiasModel FeatureBias Generation Unavailable
        Batch Generated Needed Outputs Row Trained TrainingSet CLAIM EVIDENCE PAIR Head Heads View
        gold_probability linear_head mlp_head register register_bias tunable
    """,
    "methods.baselines": "Baseline",
    "methods:Method": """
        check needs recipe_changes prepare network initial_state loss finish decide alternatives
        trains starts_from needs_pair group_labels score_kind shortcut caveat version
    """,
    "methods:JointBiasMethod": "main_loss",
    "methods:MethodWithBias": "bias_model",
    "methods:FeatureBias": "features columns",
    "methods:Generation": "generate per_seed",
    "methods:Batch": "label columns weight progress epoch state log",
    "methods:Generated": "rows arrays",
    "methods:Needed": "outputs generated",
    "methods:Outputs": "logits arrays",
    "methods:Row": "id claim evidence evidence_text label attribute columns _replace",
    "methods:Trained": "heads rows seed features training_logits state",
    "methods:TrainingSet": "rows weights sampling columns arrays",
    "methods:View": "detached tokens",
}
PARAMETERS = {  # in their order
    "bench:run": "task methods",
    "bench:evaluate": "models task",
    "bench:load_results": "folder task protocol",
    "bench:load_predictor": "folder method_file bias_file",
    "methods:register": "name title",
    "methods:register_bias": "name title",
    "methods:tunable": "default search retrains minimum maximum added_later",
    "methods:Row": "id claim evidence label",
    "methods:TrainingSet": "rows weights",
    "methods:Method.check": "self task rows",
    "methods:Method.prepare": "self rows needed seed",
    "methods:Method.initial_state": "self data epochs",
    "methods:Method.loss": "self heads batch",
    "methods:Method.finish": "self trained",
    "methods:Method.decide": "self own needed",
    "methods:JointBiasMethod.main_loss": "self heads batch",
    "methods:FeatureBias.features": "self row",
    "methods:Generation.generate": "self rows task seed",
}


@pytest.mark.parametrize("owner", MEMBERS)
def test_each_name_exists(owner):
    found = resolve_name(owner)
    fields = getattr(found, "__dataclass_fields__", {})
    assert [name for name in MEMBERS[owner].split() if not (name in fields or hasattr(found, name))] == []


@pytest.mark.parametrize("function", PARAMETERS)
def test_each_parameter_keeps_its_name_and_place(function):
    shown = PARAMETERS[function].split()
    assert list(signature(resolve_name(function)).parameters)[: len(shown)] == shown
