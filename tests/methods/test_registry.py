import dataclasses

import pytest

from methods import BiasModel, Method, register, tunable
from methods.registry import ALL, find_method, registered
from tasks import InputError


def test_all_is_the_twelve_methods_in_table_order():
    names = "bert eda crossaug rew poe poe-temps poe-dirichlet dfl rubi clever cicr-fc cicr-sum"
    assert " ".join(ALL) == names
    assert [name for name in registered() if name in ALL] == list(ALL)
    assert "crossaug crossaug-rules rew" in " ".join(registered())


def test_a_registered_class_is_a_frozen_dataclass_of_its_settings(registry):
    @register("mine", title="Mine")
    class Mine(Method):
        power: float = tunable(2.0, [1, 2])

    assert find_method("mine") == Mine(power=2.0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        Mine().power = 1
    with pytest.raises(ValueError, match="Two methods"):
        register("poe")(Mine)


def test_each_built_in_method_names_its_source_and_a_users_subclass_does_not(registry):
    sources = {name: cls.source for name, cls in registered().items() if not issubclass(cls, BiasModel)}
    assert set(sources.values()) == {"authors' code", "authors' code, in part", "paper", "abstract", "ours"}
    assert [sources[name] for name in ("poe-staged", "poe-temps", "cicr-sum-no-ci")] == ["ours", "abstract", "paper"]

    @register("mine")
    class Mine(registered()["poe"]):
        pass

    assert (Mine.source, find_method("poe").source) == ("", "authors' code")


@pytest.mark.parametrize("name", ["MyLoss", "a,b", "a.b", "all", "majority"])
def test_a_name_that_the_command_line_could_not_select_is_refused(registry, name):
    with pytest.raises(ValueError, match="cannot be called"):
        register(name)(Method)


@pytest.mark.parametrize(
    ("name", "typed", "shown"),
    [
        ("poe", {"alpha": "0.50"}, "[alpha=0.5]"),
        ("poe", {"alpha": "1"}, ""),
        ("poe", {"alpha": "2", "beta": ".5"}, "[beta=0.5,alpha=2]"),
        ("rew", {"from_file": "True"}, "[from_file=true]"),
        ("clever", {"subtract": "logits"}, "[subtract=logits]"),
        ("cicr-sum", {"constant": "0"}, "[constant=0]"),
    ],
)
def test_changed_settings_show_in_the_name(name, typed, shown):
    assert find_method(name).with_settings(typed).changes() == shown


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("poe", {"alfa": "1"}, "Did you mean 'poe.alpha'"),
        ("poe", {"alpha": "0,5"}, "poe.alpha must be a number"),
        ("poe", {"alpha": "nan"}, "must be a finite number"),
        ("poe", {"alpha": "-1"}, "must be at least 0"),
        ("eda", {"alpha": "2"}, "must be at most 1"),
        ("eda", {"n_aug": "1.5"}, "must be a whole number"),
        ("rew", {"from_file": "maybe"}, "must be true or false"),
        ("clever", {"subtract": "odds"}, "Choose from: probabilities, logits"),
        ("bert", {"alpha": "1"}, "There is none"),
    ],
)
def test_impossible_settings_are_refused(name, typed, message):
    with pytest.raises(InputError, match=message):
        find_method(name).with_settings(typed)
