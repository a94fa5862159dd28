"""Draw what to try: settings from a method's declared ranges, and rates and epochs around the recipe's."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import product
from math import lcm, prod

import numpy as np

from bench.execution.ray.local_ray import importing_ray
from bench.planning.entries import Entry
from bench.planning.stages import RecipeChanges
from methods import BiasModel, Method
from tasks import InputError
from tasks.recipe import Recipe
from tasks.rows import shuffled

_DRAWS_PER_CANDIDATE = 1000  # ends the search for new ones where a range lists a value twice
_RATE_FACTORS = (1, 0.5, 1.5, 2.5)  # around 2e-5 and 3 epochs, these cover what BERT's authors searched


def draw_recipes(recipe: Recipe, fixed: Collection[str]) -> list[RecipeChanges]:
    """The recipe as it is, then its changes in a random order that is the same for every method."""
    fewest = max(1, recipe.epochs - 1)
    epochs = [recipe.epochs] if "epochs" in fixed else sorted(range(fewest, fewest + 3), key=recipe.epochs.__ne__)
    rates = {name: rate for name in ("lr", "head_lr") if (rate := getattr(recipe, name)) and name not in fixed}
    factors = [1] if "lr" in fixed else [factor for factor in _RATE_FACTORS if factor * max(rates.values()) <= 1]
    _, *changes = (
        ({"epochs": count} if count != recipe.epochs else {})
        | {name: float(f"{factor * rate:.6g}") for name, rate in rates.items() if factor != 1}
        for factor, count in product(factors, epochs)
    )
    return [{}, *(changes[index] for index in shuffled(len(changes), 0))]


def draw_candidates(entry: Entry, recipes: Sequence[RecipeChanges], budget: int, address: str | None) -> list[Entry]:
    """The defaults, then other pairs of settings and a recipe. None if there is nothing to choose."""
    methods = draw_settings(entry.method, budget, entry.fixed, address)
    # A reference entry shows the bias model as the methods use it, and an oracle has no one decision to score.
    if isinstance(entry.method, BiasModel) or entry.method.alternatives():
        recipes = recipes[:1]
    pairs, cycle = len(methods) * len(recipes), lcm(len(methods), len(recipes))
    return [
        replace(entry, method=methods[(index + index // cycle) % len(methods)], recipe=recipes[index % len(recipes)])
        for index in range(min(budget, pairs) if pairs > 1 else 0)
    ]


def draw_settings(method: Method, budget: int, fixed: Collection[str], address: str | None) -> list[Method]:
    """The method as it is, then random ones, all different. A larger budget extends a smaller one's list."""
    space = {name: values for name, values in method.search_space().items() if name not in fixed}
    if not space:
        return [method]
    if not find_spec("ray"):
        raise InputError("tune needs Ray Tune. Install ray[tune].")
    with importing_ray(address):
        from ray import tune
        from ray.tune.search.variant_generator import generate_variants

    listed = all(getattr(method, name) in values for name, values in space.items())
    wanted = min(budget, prod(map(len, space.values())) + (not listed))
    domains, rng = (
        {name: tune.choice(range(len(values))) for name, values in space.items()},
        np.random.RandomState(0),
    )
    candidates = [method]
    for _ in range(_DRAWS_PER_CANDIDATE * wanted):
        if len(candidates) == wanted:
            break
        _, drawn = next(generate_variants(domains, random_state=rng))
        candidate = replace(method, **{name: space[name][index] for name, index in drawn.items()})
        if candidate not in candidates:
            candidates.append(candidate)
    return candidates
