"""A stream's state through its file."""

import json
from pathlib import Path

import numpy as np
import pytest
from streams import regimes, shuffled

import gapmeans as gm
from gapmeans.stream.state import stream_file
from gapmeans.stream.state.stream_file import Bookmark, Header, Line, Progress, Shape


def reread(progress):
    return stream_file.from_json(json.loads(stream_file.to_json(progress)), Path("s.json"))


@pytest.mark.filterwarnings("ignore::gapmeans.Notice")
@pytest.mark.parametrize("cut", [0, 30, 400])
def test_a_stream_goes_on_exactly_from_its_file(cut):
    x, centres, _ = regimes(shuffled(600, 3, 0), 4, 0, apart=10, gaps=0.2)
    x[:100, 3] = 1.0
    first = gm.OnlineFuzzyCMeans(3, init=centres, m=2, membership="possibilistic", random_state=0)
    if cut:
        first.partial_fit(x[:cut])
    second = type(first).from_state(reread(Progress({}, stream=first.get_state())).stream)
    np.testing.assert_equal(second.process(x[cut:]), first.process(x[cut:]))
    assert second.events_ == first.events_ != []


def test_the_place_in_the_input_is_saved_by_name():
    place, held = Bookmark(2, "ab"), (Line(1, "a;b"), Line(2, "1;2", answered=True))
    header = Header(";", ("a", "b"), ("b",))
    progress = Progress({}, place, held, Shape(";", ("a", "b")), header=header, earlier=(place,))
    assert reread(progress) == progress
    saved = json.loads(stream_file.to_json(progress))
    assert saved["held"][1] == {"number": 2, "text": "1;2", "answered": True}
