import gc
from types import SimpleNamespace

import pytest

from gapmeans.cli import main


def pytest_collection_finish():
    """Spare the collector from walking all that the tests have imported, again and again."""
    gc.freeze()


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run
