"""The `list` command."""

import inspect

from bench.cli.console import plain_console


def list_offers() -> None:
    """Show the methods with their settings, and the built-in tasks."""
    from methods.registry import ALL, registered
    from tasks.spec import builtin_names, load_task

    console = plain_console()
    console.print("Methods (* belongs to all)", style="bold")
    for name, method in registered().items():
        console.print(
            f"{'*' if name in ALL else ' '} {name:<15} {inspect.cleandoc(method.__doc__ or '').splitlines()[0]}"
        )
        if settings := method().settings():
            console.print(
                " " * 18 + ", ".join(f"{setting}={value}" for setting, value in settings.items()), style="dim"
            )
    console.print("\nTasks", style="bold")
    for task in map(load_task, builtin_names()):
        data = task.title + " (synthetic data)" * task.synthetic
        console.print(f"  {task.name:<15} {data}, {task.recipe.model}; tests on {', '.join(task.test)}")
