import signal

import pytest

import bench
from bench.__main__ import main


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("raised", [KeyboardInterrupt, ImportError])
def test_ctrl_c_while_a_library_loads_gives_no_traceback(monkeypatch, raised):
    def load():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise raised from None

    monkeypatch.setattr("bench.cli.main", load)
    with pytest.raises(SystemExit, match="130"):
        main()


def test_any_other_error_is_not_hidden(monkeypatch):
    monkeypatch.setattr("bench.cli.main", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main()


def test_windows_is_told_of_wsl_in_one_sentence(monkeypatch, capsys):
    refusal = bench.InputError
    monkeypatch.setattr("sys.platform", "win32")
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert "WSL" in line
    with pytest.raises(refusal, match="WSL"):
        bench.run()


@pytest.mark.parametrize("command", [["run"], ["tune"], ["audit", "rows.csv"], ["export", "poe"], ["submit"]])
def test_a_flag_that_takes_one_value_is_refused_when_it_is_given_twice(cli, command):
    result = cli(*command, "--attribute", "site", "--attribute=topic")
    assert (result.status, result.err) == (2, "Error: --attribute takes one value, and is given 2 times.\n")
