from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from results.report.builder import AWKWARD, awkward, build, complete

from gapmeans.results.report import plot
from gapmeans.results.report.plots.canvas import PageFigure

pytestmark = pytest.mark.filterwarnings("error")
PLOTS = [
    plot.heatmap,
    plot.row_map,
    plot.profiles,
    plot.gaps,
    plot.scores,
    plot.agreement,
    plot.items,
]


def axes():
    return Figure().add_subplot()


def words(ax):
    return " ".join(text.get_text() for text in ax.texts)


@pytest.fixture(scope="module", params=["awkward", "huge"])
def hard(request):
    return awkward() if request.param == "awkward" else complete(build(n=600, c=300, d=2000))


@pytest.mark.parametrize("draw", PLOTS)
def test_all_text_is_drawn_inside_the_figure_without_warnings(draw, hard):
    figure = PageFigure(dpi=72)
    ax = draw(hard, figure.add_axes((0, 0, 1, 1)))
    FigureCanvasAgg(figure).draw()
    frame = figure.bbox.padded(2)
    boxes = {text.get_text(): text.get_window_extent() for text in ax.texts}
    assert [
        t for t, box in boxes.items() if not (frame.contains(*box.min) and frame.contains(*box.max))
    ] == []
    assert len(ax.texts) < 200


def test_what_is_left_off_is_said():
    text = words(plot.heatmap(build(n=100, c=25, d=30), axes()))
    assert "20 most telling of 30 columns" in text
    assert "20 largest of 25 clusters" in text


def test_a_result_is_drawn_on_the_axes_given_and_they_stay_put():
    ax = axes()
    before = ax.get_position().bounds
    assert plot.heatmap(SimpleNamespace(findings=awkward()), ax) is ax
    assert ax.get_position().bounds == before
    assert {"_hidden", "=1+1", "体重 वज़न"} <= {text.get_text() for text in ax.texts}
    ax.figure.set_layout_engine("constrained")
    FigureCanvasAgg(ax.figure).draw()


def test_without_axes_a_pyplot_figure_is_opened():
    from matplotlib import pyplot

    figure = plot.row_map(build()).figure
    assert figure is pyplot.gcf()
    pyplot.close(figure)


def test_doubtful_rows_are_faded():
    lines = plot.row_map(build(), axes()).lines
    faded = [len(line.get_xdata()) for line in lines if (line.get_alpha() or 1) < 0.5]
    assert sum(faded) == 12


def test_one_cluster_of_profiles_can_be_picked():
    text = words(plot.profiles(build(), axes(), cluster=2))
    assert "Cluster 2 · 40 rows" in text
    assert "Cluster 0" not in text


@pytest.mark.parametrize(
    ("draw", "message"), [(plot.scores, "No cluster counts"), (plot.agreement, "no labels")]
)
def test_a_plot_of_an_absent_part_says_so(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(build(), axes())


@pytest.fixture
def trials():
    return pl.DataFrame(
        {"method": m, "missing": x, "labelled": share, "trial": t, "ari": 0.8 - x + 0.1 * t + share}
        for m in AWKWARD[1:5]
        for x in (0.3, 0.1)
        for share in (0.0, 0.1)
        for t in (0, 1)
    )


def test_comparison_shows_means_and_standard_errors(trials):
    ax = plot.comparison(trials, axes(), labelled=0.1)
    line, _, (bars,) = ax.containers[0]
    assert len(ax.containers) == 4
    np.testing.assert_allclose(line.get_xydata(), [[0.1, 0.85], [0.3, 0.65]])
    np.testing.assert_allclose(bars.get_segments()[0][:, 1], [0.8, 0.9])


def test_the_comparison_figure_has_a_panel_for_each_share_on_one_scale(trials):
    figure = plot.comparison_figure(trials)
    FigureCanvasAgg(figure).draw()
    first, second = figure.axes
    assert first.get_ylim() == second.get_ylim()
    assert "10% of rows labelled" in words(second)
    assert "_hidden" in words(second)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "metric must be"),
        ({"metric": "seconds"}, "lacks these columns: seconds"),
        ({"labelled": 0.5}, "labelled must be"),
    ],
)
def test_comparison_refuses_what_the_table_lacks(trials, options, message):
    with pytest.raises(ValueError, match=message):
        plot.comparison(trials, axes(), **options)
