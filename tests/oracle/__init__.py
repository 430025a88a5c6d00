"""The update rules as plain loops, to check the fast code against.

Nothing here imports gapmeans. Rows are k, clusters i and columns j. A gap is NaN, `u` is rows ×
clusters, `V` is clusters × columns, and every distance is squared.
"""

from . import cmeans, mixture

__all__ = ["cmeans", "mixture"]
