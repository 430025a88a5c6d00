"""Validity indices of a soft partition, and its agreement with known classes.

`X` is a numeric array or data frame, on the scale that it was clustered on, and may have gaps.
Indices with centres fill a gap with the membership-weighted mean of the centres; indices between
rows use the columns that both rows have. Rows with nothing observed are left out.

`u` is rows × clusters. Each row is scaled to sum to 1 first, so typicalities will do; a row of
zeros or of gaps is in no cluster and is left out.
"""

from .agreement import adjusted_rand_index, error_rate, misclassified, normalized_mutual_information
from .compactness import partition_index, separation_index, xie_beni
from .fuzziness import classification_entropy, modified_partition_coefficient, partition_coefficient
from .pairwise import dunn_index, fuzzy_silhouette, silhouettes
from .summary import validity

__all__ = [
    "adjusted_rand_index",
    "classification_entropy",
    "dunn_index",
    "error_rate",
    "fuzzy_silhouette",
    "misclassified",
    "modified_partition_coefficient",
    "normalized_mutual_information",
    "partition_coefficient",
    "partition_index",
    "separation_index",
    "silhouettes",
    "validity",
    "xie_beni",
]
