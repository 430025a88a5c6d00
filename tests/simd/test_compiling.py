"""Kernels are compiled once, and still run where they cannot be kept."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import pytest

import gapmeans

SCRIPT = """
import logging, gapmeans
logging.basicConfig(level="INFO")
rows = [[0, 1], [1, 0], [0, 0], [9, 9], [9, None]]
print(gapmeans.FuzzyMixture(2, random_state=0).fit_predict(rows), gapmeans.__file__)
"""


def run(settings):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=settings, capture_output=True, text=True
    )
    assert done.stdout.startswith("[0 0 0 1 1]"), done.stderr
    return done


def test_a_second_process_compiles_nothing():
    run(os.environ)
    assert "Compiling" not in run(os.environ).stderr


def test_an_install_where_nothing_is_writable(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(gapmeans.__file__).parent, tmp_path / "gapmeans", ignore=ignore)
    # A file in the place of each cache folder stops root as well.
    for folder in [path for path in package.rglob("*") if path.is_dir()]:
        (blocked := folder / "__pycache__").touch()
    settings = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    places = {"PYTHONPATH": tmp_path, "HOME": blocked, "XDG_CACHE_HOME": blocked}
    done = run(settings | {name: str(place) for name, place in places.items()})
    assert str(package) in done.stdout
    assert "Compiling" in done.stderr


SMALL_KERNEL = """
import logging
from gapmeans.simd.compiling import kernel
logging.basicConfig(level="INFO")

@kernel
def double(x):
    return 2 * x

print(double(21))
"""


@pytest.mark.parametrize(("pattern", "kept"), [("*.nbi", 0), ("*.nbc", 0.5)])
def test_a_truncated_cache_is_compiled_again_and_mended(tmp_path, pattern, kept):
    (script := tmp_path / "small.py").write_text(SMALL_KERNEL)
    settings = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def compiles():
        done = subprocess.run(
            [sys.executable, script], env=settings, capture_output=True, text=True
        )
        assert done.stdout == "42\n", done.stderr
        return "Compiling" in done.stderr

    assert compiles()
    (path,) = tmp_path.rglob(pattern)
    os.truncate(path, int(kept * path.stat().st_size))
    assert compiles()
    assert not compiles()


def test_the_tested_numba_is_under_the_declared_bound():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (wanted,) = (line for line in project["dependencies"] if line.startswith("numba"))
    bound = tuple(map(int, wanted.partition("<")[2].split(".")))
    assert numba.version_info.short < bound
