"""The constants that steer the search for a mixture, each with its reason.

Those of the gaps, the fillers and the labels stand with their own tests and trials.
"""

# The sample

ROWS, ROWS_PER_CLUSTER = 2000, 30
"""Trial fits use this many rows: enough to rank them, and few enough for hundreds of fits."""
SKETCH_COLUMNS = 24
"""Past this, starts and counts are tried on as many principal components, at a bounded cost."""
MANY_COLUMNS = 48
"""Past this, a distribution that only serves to fill gaps is of low rank."""

# Scales

SHIFTS = (0.03, 0.2, 1.2)
"""Origins to try, beyond a column's least value, in units of its distance from the median.
Farther ones bend a column too little to help, and blur clusters that differ in size."""
BENDING = 0.12
"""What a logarithm must add to each cell's log-likelihood. Rough clusters leave a little skew that
is no column's own, and to bend it away would hide the finer clusters that cause it."""
SKEWED = 0.4
"""To add that much takes a skewness of about 1 within the clusters. Under this, none is tried."""
ROUGH_COUNT = 8
"""Before the count is known, scales are learnt within this many clusters."""
POOLING = 10.0
"""Where columns are taken one by one, the clusters' common variance counts for this many cells."""

# Starts and structure

DOFS = (5.0, 12.0, 60.0)
"""The degrees of freedom to choose from. Searches start with the fewest."""
SWEEPS = 25
"""The most for a trial fit: its rank among the others seldom changes later."""
BRIEF = 5
"""The sweeps of a fit that starts from a settled partition."""
SAME_ROWS = 0.97
"""Two partitions that share this much of the rows lead to the same fit."""
MUCH_BOUNDED = 0.2
"""With this share of bounded cells, a cluster's own covariance would rest on cells that it has
itself filled in. It is then drawn halfway to the common one."""
FOLDS = 3
"""For the held-out likelihood of a structure."""
ROUGH = 0.1
"""A `tol` from which the best trial is not polished. It serves refits that need only labels."""

# Maximum likelihood

ALL_ROWS = 10_000
"""Up to this many rows, every start is fitted to all of them."""
LEAST_VARIANCE = 1e-9
"""Of a column's own. It keeps a matrix invertible where there is no shrinkage."""
REPLICATED = 3
"""So many starts must reach the best maximum."""
MOST_ROUNDS = 10
"""Of `n_init` starts each."""
SAME_MAXIMUM = 0.01
"""In log-likelihood."""
CONTENDING = 2.0
"""A start that has all but settled this far below the best is not carried on."""

# Relevance

BY_CHANCE = 0.01
"""The level of a test over all columns, such as that of their links."""
COMMON = 0.05
"""A rarer category is too lopsided for a test of correlation."""
MOST_LINKED = 2000
"""Past this many columns, their pairs are too many to test."""

# The count

FIRST_COUNTS, MOST_COUNTS = 12, 48
"""Larger counts than the first are tried only while one of the top two is the best."""
LEAST_ROWS = 5
"""For a cluster."""
EVIDENT = 2.0
"""The log-likelihood for each parameter that clusters must add. Noise adds about 1."""
TAIL = 0.2
"""Clusters with under this share of the rows together may be the tail of the largest."""
DEEP = 3.7
"""The dip between two modes, in standard errors. Single blobs of many shapes and sizes stay under
3.4."""
WINDOW = 0.6
"""For dips, in standard deviations. A much narrower one would see the heaps of rounding."""
LEAST_CELLS = 4
"""With fewer, a row's distance from the centre says little of its spread."""
SLOW = 0.3
"""Rows whose residuals follow the last row's more closely than this are a log, and say less."""

# Calibration

CALIBRATION_FOLDS = 6
"""More than for a structure, since a refit to fewer rows would be less sure than the fit is."""
SHRINKAGES = (1.0, 0.9, 0.8, 0.65, 0.5, 0.3)
"""How much of their distances the centres may keep."""
ENOUGH_ROWS = 25
"""With this many rows for each of the centres' parameters, no row sways its own cluster."""
