"""The `list` command."""

import inspect

from bench.console import plain_console
from tasks.spec import builtin_names


def list_offers() -> None:
    """Show the methods with their settings, the bias models, the built-in tasks and their test sets."""
    from methods.bias.base import bias_models
    from methods.plugins import installed
    from methods.registry import ALL, EXTRA, registered
    from tasks.added_sets import offered_sets
    from tasks.loading import load_task

    console = plain_console()
    console.print("Methods (* belongs to all, + to extra)", style="bold")
    biases = bias_models()
    for name, method in registered().items():
        if method in biases.values():
            continue
        group = "*" if name in ALL else "+" if name in EXTRA else " "
        console.print(f"{group} {name:<15} {_summary(method)}")
        if method.source:
            console.print(" " * 18 + f"Source of the formula: {method.source}.", style="dim")
        if method.shortcut:
            console.print(" " * 18 + f"Ignores --bias: its shortcut is {method.shortcut}.", style="dim")
        if settings := method().settings():
            ranges = {
                setting: f" (tune: {min(values)} to {max(values)})"
                for setting, values in method().search_space().items()
            }
            shown = (f"{setting}={value}{ranges.get(setting, '')}" for setting, value in settings.items())
            console.print(" " * 18 + ", ".join(shown), style="dim")
    for name, entry in installed().items():
        console.print(f"  {name:<15} Installed, in {entry.module}.")
    console.print("\nBias models, for --bias. Each one alone is called NAME-only, as claim-only is", style="bold")
    for name, model in biases.items():
        console.print(f"  {name:<15} {_summary(model)}")
        if model.argument:
            default = getattr(model, model.argument)
            usage = f"{name}:{model.argument.upper()}" + (f", by default {default}" if default else "")
            console.print(" " * 18 + usage, style="dim")
    console.print("\nTasks", style="bold")
    for task in map(load_task, builtin_names()):
        data = task.title + (" (synthetic data)" if task.synthetic else "")
        console.print(f"  {task.name:<15} {data}, {task.recipe.model}; tests on {', '.join(task.test)}")
    console.print("\nTest sets, for --also-test", style="bold")
    for name, offered in offered_sets().items():
        console.print(f"  {name:<20} {offered.title}: {', '.join(offered.labels)}")


def _summary(cls: type) -> str:
    return inspect.cleandoc(cls.__doc__ or "").splitlines()[0]
