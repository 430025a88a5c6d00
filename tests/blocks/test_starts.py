"""First centres."""

import numpy as np
import pytest

from gapmeans.blocks.starts import TRIM, Seeder


@pytest.mark.filterwarnings("error")
def test_a_trimmed_start_learns_beside_rows_that_have_no_cells():
    x = np.r_[[-5.0] * 10, [5.0] * 10, 90.0, np.nan][:, None]
    centres = Seeder(x).kmeans(np.array([[-1.0], [1.0]]), TRIM)[0]
    assert centres.ravel().tolist() == [-5, 5]
