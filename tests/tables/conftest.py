import pytest


@pytest.fixture
def write(tmp_path):
    """Return a function that writes text or bytes to a file, exactly, and gives its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
