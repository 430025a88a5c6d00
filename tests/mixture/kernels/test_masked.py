"""The low-rank form's sums over exact cells, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gapmeans.mixture.kernels import masked
from gapmeans.mixture.low_rank import _Summands


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("product", [masked.by_row, masked.by_column])
@pytest.mark.parametrize(
    ("n", "p", "width"), [(1, 1, 1), (64, 128, 32), (131, 65, 33), (17, 200, 70)]
)
def test_every_shape_of_table_is_summed_over_its_exact_cells(n, p, width, product, dtype):
    rng = np.random.default_rng(n)
    x = np.where(rng.random((n, p)) < 0.3, np.nan, rng.normal(size=(n, p))).astype(dtype)
    x[-1] = x[:, -1] = np.nan
    lines = (x if product is masked.by_row else x.T).astype(np.float64)
    terms, slopes, factors = (
        rng.normal(size=(lines.shape[1], *more)) for more in ([width], [9], [])
    )
    found = _Summands.of([terms], slopes, factors).summed(product, x, len(lines))
    cells = np.nan_to_num(lines)
    expected = (lines == lines) @ terms, cells @ slopes, cells**2 @ factors
    for own, true in zip(found, expected, strict=True):
        assert_allclose(own, true, atol=1e-10)
