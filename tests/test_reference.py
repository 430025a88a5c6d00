"""Every public name has a reference docstring, whose example runs as printed."""

import doctest
import shutil
import typing
from pathlib import Path

import matplotlib
import pytest

import gapmeans as gm
from gapmeans.tables import ReadOptions

PUBLIC = {name: getattr(gm, name) for name in gm.__all__ if name not in ("metrics", "plot")}
PUBLIC |= {f"metrics.{name}": getattr(gm.metrics, name) for name in gm.metrics.__all__}
PUBLIC |= {f"plot.{name}": getattr(gm.plot, name) for name in gm.plot.__all__}
PUBLIC |= {"tables.ReadOptions": ReadOptions}


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_sections_and_its_example_runs(name, tmp_path, monkeypatch):
    text = PUBLIC[name].__doc__
    if isinstance(PUBLIC[name], type):
        assert "Parameters\n" in text or "Attributes\n" in text
    else:
        assert "Parameters\n" in text and "Returns\n" in text
    shutil.copytree(Path(__file__).parents[1] / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    test = doctest.DocTestParser().get_doctest(text, {"gm": gm}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


@pytest.mark.parametrize(
    "name", ["FuzzyMixture", "FuzzyCMeans", "OnlineFuzzyMixture", "OnlineFuzzyCMeans"]
)
def test_every_setting_is_described(name):
    described = PUBLIC[name].__doc__.split("Parameters")[-1].split("Attributes")[0]
    heads = " ".join(line.split(":")[0] for line in described.splitlines()).replace(",", " ")
    assert set(PUBLIC[name]().get_params()) <= set(heads.split())


def test_a_results_tables_are_declared_as_its_kind_of_frame():
    (frame,) = gm.Result.__parameters__
    for name in ("rows", "filled", "fills", "clusters", "columns", "counts", "profile"):
        assert typing.get_type_hints(getattr(gm.Result, name).fget)["return"] is frame
