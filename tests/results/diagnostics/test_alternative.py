"""The count that scores nearly as well, and how its clusters relate to the chosen ones."""

from dataclasses import replace

import numpy as np
import pytest
from samples import blobs

import gapmeans as gm
from gapmeans.results.diagnostics import checks
from gapmeans.results.diagnostics.alternative import Alternative, related
from gapmeans.results.report.summary import verdict

CHOSEN = np.repeat([0, 1, 2], 40)


@pytest.mark.parametrize(
    ("other", "splits", "joins"),
    [
        (np.repeat([3, 0, 1, 2], [40, 40, 25, 15]), [2], []),
        (np.repeat([1, 0, 1], 40), [], [[0, 2]]),
        (np.repeat([0, 1, 2, 3], [80, 10, 15, 15]), [2], [[0, 1]]),
        (np.arange(120) % 2, [], []),
    ],
)
def test_splits_and_joins_are_read_from_the_labels(other, splits, joins):
    count = other.max() + 1
    assert related(CHOSEN, other, count) == (count, splits, joins)


def test_the_summary_names_the_cluster_that_the_given_option_splits(monkeypatch):
    monkeypatch.setattr(checks, "_NEARLY", 0.0)
    x = blobs(300, 3, 3, 12.0)[0]
    result = gm.cluster(x, seed=0)
    other = result.findings.alternative
    assert f"(k={other.n_clusters}) scores nearly as well" in verdict(result.findings).text
    labels = gm.cluster(x, other.n_clusters, seed=0).rows["cluster"].to_numpy()
    assert other == related(result.rows["cluster"].to_numpy(), labels, other.n_clusters)
    assert other.splits or other.joins
    said = verdict(replace(result.findings, alternative=Alternative(4, [2], [[0, 1]]))).text
    assert "it splits cluster 2, and joins clusters 0 and 1." in said


def test_a_count_without_a_rival_names_none():
    assert gm.cluster(blobs(300, 3, 3, 20.0)[0], seed=0).findings.alternative is None
