import sys
from pathlib import Path

import polars as pl
import pytest
from sklearn.datasets import load_iris

QUICK = ("--truth", "target", "--methods", "fcm,mean-kmeans", "--missing", "0,0.2", "--trials", 2)


@pytest.fixture
def iris(tmp_path):
    load_iris(as_frame=True).frame.to_csv(path := tmp_path / "iris.csv", index=False)
    return path


def test_it_prints_means_and_saves_the_same_files_each_time(run, iris):
    done, again = (run("compare", iris, *QUICK, "-o", folder) for folder in "ab")
    assert done.code == 0
    trials = pl.read_csv("a/compare.csv")
    assert trials["method", "missing", "trial"].n_unique() == trials.height == 8
    assert f"{trials.filter(method='fcm', missing=0.2)['ari'].mean():.3f} ± " in done.out
    assert "Note:" not in done.out
    assert Path("a/compare.png").read_bytes().startswith(b"\x89PNG")
    assert again.out == done.out
    assert Path("a/compare.csv").read_bytes() == Path("b/compare.csv").read_bytes()


def test_it_takes_a_module_of_ones_own_a_grid_and_a_mechanism(run, iris, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_method.py").write_text("from sklearn.cluster import Birch as Mine\n")
    given = "--methods", "my_method:Mine,fcm", "--set", "m=1.5,auto", "--missing", 0.2
    for mechanism in ("random", "low"):
        assert (
            run("compare", iris, *QUICK, *given, "--mechanism", mechanism, "-o", mechanism).code
            == 0
        )
    random, low = (pl.read_csv(f"{folder}/compare.csv") for folder in ("random", "low"))
    assert set(low["method"]) == {"Birch", "fcm m=1.5", "fcm m=auto"}
    assert low["fill_rmse"].min() > random["fill_rmse"].max()
    assert low["nmi"].is_between(0.2, 1).all()


def test_a_streams_events_are_not_printed(run, iris, caplog):
    iris.write_text(iris.read_text() + "900,3,1,0.2,0\n" * 30)
    caplog.set_level("INFO", "gapmeans")
    done = run(
        "compare", iris, *QUICK, "--methods", "online-pds,online-mixture", "--set", "grow=true"
    )
    assert done.code == 0
    assert not [record for record in caplog.records if record.name == "gapmeans.stream"]


def test_the_input_is_never_replaced(run, iris):
    source = iris.rename(iris.with_name("compare.csv"))
    before, done = source.read_bytes(), run("compare", source, *QUICK, "-o", ".")
    assert done.code == 2
    assert "would replace an input" in done.err
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--truth", "targte"), "--truth"),
        (("--use", "target"), "both --use and --truth"),
        (("--methods", "knn-kmean"), "Did you mean 'knn-kmeans'"),
        (("--methods", ","), "names no method"),
        (("--methods", "knn-logistic"), "--labelled"),
        (("--missing", "10,20"), "--missing takes fractions"),
        (("--missing", "10%"), "--missing takes fractions"),
        (("--missing", "0.9"), "lower rate"),
        (("--labelled", "1"), "--labelled takes fractions"),
        (("--labelled", "0.01"), "each of the 3 classes"),
        (("--methods", "absent_module:Mine"), "could not be imported"),
        (("--methods", "os:getcwd"), "is no clusterer"),
        (("--mechanism", "mnar"), "--mechanism takes random, related, low"),
        (("--trials", "0"), "--trials"),
        (("--seed", "-1"), "--seed"),
        (("--set", "m=0.5"), "For fcm: m=0.5"),
        (("--set", "n_inti=2"), "Did you mean 'n_init'"),
    ],
)
def test_bad_input_ends_with_a_message_and_no_files(run, iris, arguments, message):
    done = run("compare", iris, *QUICK, *arguments, "-o", "out")
    assert (done.code, done.out) == (2, "")
    assert message in done.err
    assert not Path("out").exists()
