"""`like`: the same clusters next time."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gapmeans as gm

pytestmark = pytest.mark.filterwarnings("ignore::gapmeans.Notice")
CENTRES = np.array([[0, 0, 0], [7, 0, 0], [0, 7, 0], [0, 0, 6]]) + 20.0
METHODS = {"mixture": {"tune_fills": False, "n_init": 3}, "pds-fcm": {"n_init": 3}}


def cohort(sizes, seed=1, centres=CENTRES):
    rng, truth = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    x = gm.mask_at_random(centres[truth] + rng.normal(size=(len(truth), 3)), 0.03, seed)
    return pl.DataFrame(x, ["a", "b", "c"], nan_to_null=True), truth


@pytest.fixture(scope="module", params=METHODS)
def earlier(request):
    options = {"method": request.param, **METHODS[request.param]}
    return gm.cluster(cohort([130, 100, 70], 0)[0], 3, **options).model, options


def verdicts(result):
    return result.agreement.select("cluster", "earlier", "verdict").rows()


def test_the_fit_is_independent_and_takes_the_earlier_numbers(earlier):
    (model, options), (table, truth) = earlier, cohort([60, 100, 140])
    result, alone = gm.cluster(table, like=model, **options), gm.cluster(table, 3, **options)
    assert verdicts(result) == [(i, i, "came back") for i in range(3)]
    assert np.mean(result.rows["cluster"].to_numpy() == truth) > 0.97 and alone.agreement is None
    assert np.array_equal(result.model.cluster_centers_, alone.model.cluster_centers_[::-1])
    assert np.array_equal(result.model.labels_, result.model.predict(table))
    assert np.allclose(result.model.memberships_, alone.model.memberships_[:, ::-1])
    assert np.allclose(result.filled, alone.filled)


def test_a_removed_cluster_is_gone_and_its_number_is_not_reused(earlier, tmp_path):
    (model, options), (table, truth) = earlier, cohort([100, 0, 150])
    result = gm.cluster(table, 2, like=model, **options)
    assert verdicts(result) == [(0, 0, "came back"), (2, 2, "came back"), (None, 1, "gone")]
    saved = gm.load(result.model.save(tmp_path / "model.json"))
    assert saved.cluster_numbers == [0, 2] and np.mean(saved.predict(table) == truth) > 0.97
    assert "membership_2" in result.rows.columns and "Cluster 2: 1" in repr(result)
    result = gm.cluster(table, like=model.renamed("x,y,z"), **options)
    crowded = result.agreement
    assert "k='auto'" in result.notices[-1]
    assert crowded.filter(verdict="gone")["earlier"].to_list() == ["y"]
    first, second = sorted(crowded.filter(verdict="split")["cluster"])
    assert second == f"{first}_2"


def test_an_added_cluster_is_new_even_if_it_is_the_largest_or_has_no_room(earlier):
    (model, options), (table, _) = earlier, cohort([80, 80, 80, 120])
    result = gm.cluster(table, 4, like=model.renamed("x,y,z"), **options)
    assert verdicts(result) == [*((n, n, "came back") for n in "xyz"), ("new_1", None, "new")]
    cramped = gm.cluster(cohort([120, 120, 120, 50])[0], like=model, **options)
    assert verdicts(cramped)[-1] == (None, None, "new") and "k=4" in cramped.notices[-1]


def test_a_cluster_that_moved_and_two_that_merged(earlier):
    model, options = earlier
    shifted = CENTRES + np.array([[0, 0, 0], [2, 0, 0], [0, 0, 0], [0, 0, 0]])
    lines = gm.cluster(cohort([100] * 3, centres=shifted)[0], like=model, **options).agreement
    assert lines["verdict"].to_list() == ["came back", "moved", "came back"]
    assert lines["column"][1] == "a" and lines["shift"][1] == pytest.approx(2, abs=0.5)
    fewer = gm.cluster(cohort([100] * 3)[0], 1, like=model, **options).agreement
    assert fewer["verdict"].to_list() == ["merged"] * 3 and fewer["cluster"].n_unique() == 1


def test_rings_keep_their_numbers():
    def rings(sizes, seed):
        rng, radii = np.random.default_rng(seed), np.repeat([1.0, 4.0], sizes)
        turn = np.exp(2j * np.pi * rng.random(len(radii))) * rng.normal(radii, 0.1)
        return np.c_[turn.real, turn.imag]

    options = {"components": 8, **METHODS["mixture"]}
    model = gm.cluster(rings([300, 200], 0), 2, **options).model
    result = gm.cluster(rings([150, 350], 1), like=model, **options)
    assert verdicts(result) == [(0, 0, "came back"), (1, 1, "came back")]
    assert result.clusters["size"].to_list() == [150, 350] and result.rules["faithful"].all()


def test_the_command_reports_it_and_spares_the_earlier_model(run):
    cohort([130, 100, 70], 0)[0].write_csv("then.csv")
    cohort([100, 0, 150])[0].with_columns(d=pl.col("a") % 1).write_csv("now.csv")
    method = "--method", "pds-fcm", "--set", "n_init=2"
    gm.cluster("then.csv", 3, method="pds-fcm", names="x,y,<z>").model.save("model.json")
    like = "fit", "now.csv", "-k", 2, *method, "--like", "model.json"
    done = run(*like, "-o", "out")
    assert "2 came back and 1 is gone" in done.out and "not in the earlier model: 'd'" in done.err
    page = Path("out/report.html").read_text()
    assert "y: <span" in page and "&lt;z&gt;: <span" in page and "--like model.json" in page
    assert pl.read_csv("out/agreement.csv")["earlier"].to_list() == ["x", "<z>", "y"]
    before = Path("out/model.json").read_bytes()
    assert run(*like[:-1], "out/model.json", "-o", "out").code == 2
    assert Path("out/model.json").read_bytes() == before


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"labels": "a"}, "Leave one out"),
        ({"method": "online-pds"}, "batch method"),
        ({"like": 3}, "takes a Model"),
        ({"names": "x,y"}, "there are 3"),
        ({"transpose": True}, "none of the model's columns"),
    ],
)
def test_what_cannot_go_with_it_is_refused(earlier, options, said):
    with pytest.raises(gm.InputError, match=said):
        gm.cluster(cohort([5, 5, 5])[0], **{"like": earlier[0]} | options)
