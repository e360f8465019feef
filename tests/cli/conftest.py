import pytest

from vecmetric import cli


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(arguments):
        cli.main(arguments.split())
        return capsys.readouterr().out

    return call


@pytest.fixture
def refused(command, capsys):
    """Runs a command that must fail, and returns its message."""

    def call(arguments):
        with pytest.raises(SystemExit) as stopped:
            command(arguments)
        printed = capsys.readouterr()
        assert (stopped.value.code, printed.out) == (1, "")
        return printed.err

    return call
