import pytest

from tests.bench.report.made_up import ERRORS, MadeUp


@pytest.fixture
def stored(out):
    return MadeUp(out).add_all(ERRORS)


@pytest.fixture
def report(cli, out):
    def call(*arguments, folder="towns"):
        result = cli("report", "--out", out, *arguments)
        assert result.status == 0, result.err
        return out / folder

    return call
