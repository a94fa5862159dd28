import pytest

from tests.bench.execution.processes import Command


@pytest.fixture
def spawn(tmp_path):
    """Start the command line in a process of its own, in `tmp_path`."""
    commands = []

    def start(*arguments, env=None):
        commands.append(Command(tmp_path / f"command{len(commands)}.log", arguments, env or {}))
        return commands[-1]

    yield start
    for command in commands:
        command.close()
