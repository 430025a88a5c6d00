"""Finding a mixture when some rows are labelled."""

import numpy as np

from gapmeans.engine.explorer import Explorer
from gapmeans.engine.mixture_search import Choice
from gapmeans.engine.task import Task


def choose(task: Task, whole: Explorer, count: int, structure: str) -> Choice:
    """The mixture that grows from the labelled rows."""
    shape = whole.shape("shared" if structure == "auto" else structure, count)
    u = (whole.rows.y[:, None] == np.arange(count)) + 1e-6 * task.rng(9).random((whole.n, count))
    return Choice(whole.fit(u, shape).params, shape, whole.setting)
