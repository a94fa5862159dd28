"""How to debias: the interface, the registry and the methods. A new file in this folder registers itself."""

from methods.base import Batch, Generated, Generation, Method, Needed, Outputs, Trained, TrainingSet, Unavailable
from methods.bias.base import BiasModel, MethodWithBias, register_bias
from methods.bias.fitted import FeatureBias
from methods.heads import CLAIM, EVIDENCE, PAIR, Head, Heads, View, linear_head, mlp_head
from methods.joint import JointBiasMethod, gold_probability
from methods.registry import register
from methods.settings import tunable
from methods.staged import FrozenBiasMethod
from tasks import Row

__all__ = [
    "CLAIM",
    "EVIDENCE",
    "PAIR",
    "Batch",
    "BiasModel",
    "FeatureBias",
    "FrozenBiasMethod",
    "Generated",
    "Generation",
    "Head",
    "Heads",
    "JointBiasMethod",
    "Method",
    "MethodWithBias",
    "Needed",
    "Outputs",
    "Row",
    "Trained",
    "TrainingSet",
    "Unavailable",
    "View",
    "gold_probability",
    "linear_head",
    "mlp_head",
    "register",
    "register_bias",
    "tunable",
]
