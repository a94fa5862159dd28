"""Draw the settings to try from a method's declared ranges."""

from collections.abc import Collection
from dataclasses import replace
from importlib.util import find_spec
from math import prod

import numpy as np

from bench.execution.local_ray import importing_ray
from methods import Method
from tasks import InputError

_DRAWS_PER_CANDIDATE = 1000  # ends the search for new ones where a range lists a value twice


def draw_candidates(method: Method, budget: int, fixed: Collection[str], address: str | None) -> list[Method]:
    """The method as it is, then random ones, all different. A larger budget extends a smaller one's list."""
    space = {name: values for name, values in method.search_space().items() if name not in fixed}
    if not space:
        return []
    if not find_spec("ray"):
        raise InputError("tune needs Ray Tune. Install ray[tune].")
    with importing_ray(address):
        from ray import tune
        from ray.tune.search.variant_generator import generate_variants

    listed = all(getattr(method, name) in values for name, values in space.items())
    wanted = min(budget, prod(map(len, space.values())) + (not listed))
    domains, chance = (
        {name: tune.choice(range(len(values))) for name, values in space.items()},
        np.random.RandomState(0),
    )
    candidates = [method]
    for _ in range(_DRAWS_PER_CANDIDATE * wanted):
        if len(candidates) == wanted:
            break
        _, drawn = next(generate_variants(domains, random_state=chance))
        candidate = replace(method, **{name: space[name][index] for name, index in drawn.items()})
        if candidate not in candidates:
            candidates.append(candidate)
    return candidates
