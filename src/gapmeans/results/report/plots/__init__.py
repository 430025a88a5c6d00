"""The drawing behind `gapmeans.results.report.plot`, one file for each kind of picture."""

import os
import sys
from contextlib import suppress

# Matplotlib cannot be imported while MPLBACKEND names an absent backend, as it does in a command
# that a notebook starts. Our files need no backend, so the name is applied only if it is valid.
if "matplotlib" not in sys.modules and (_backend := os.environ.get("MPLBACKEND")):
    del os.environ["MPLBACKEND"]
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = _backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = _backend
