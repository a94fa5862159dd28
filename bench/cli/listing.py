"""The `list` command."""

import inspect

from bench.cli.console import plain_console


def list_offers() -> None:
    """Show the methods with their settings, and the built-in tasks."""
    from methods.plugins import installed
    from methods.registry import ALL, EXTRA, registered
    from tasks.loading import load_task
    from tasks.spec import builtin_names

    console = plain_console()
    console.print("Methods (* belongs to all, + to extra)", style="bold")
    for name, method in registered().items():
        group = "*" if name in ALL else "+" if name in EXTRA else " "
        console.print(f"{group} {name:<15} {inspect.cleandoc(method.__doc__ or '').splitlines()[0]}")
        if settings := method().settings():
            ranges = {
                setting: f" (tune: {min(values)} to {max(values)})"
                for setting, values in method().search_space().items()
            }
            shown = (f"{setting}={value}{ranges.get(setting, '')}" for setting, value in settings.items())
            console.print(" " * 18 + ", ".join(shown), style="dim")
    for name, entry in installed().items():
        console.print(f"  {name:<15} Installed, in {entry.module}.")
    console.print("\nTasks", style="bold")
    for task in map(load_task, builtin_names()):
        data = task.title + (" (synthetic data)" if task.synthetic else "")
        console.print(f"  {task.name:<15} {data}, {task.recipe.model}; tests on {', '.join(task.test)}")
