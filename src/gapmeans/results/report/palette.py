"""The colours that the page and the plots share."""

CLUSTER_COLOURS = (
    "#2a6fb0",
    "#e08214",
    "#1b9e77",
    "#c2457e",
    "#7a5cc4",
    "#8c6239",
    "#3fb0d5",
    "#a3a31e",
    "#d6402f",
    "#4d5b6a",
    "#e98fc0",
    "#79c267",
)
ACCENT = CLUSTER_COLOURS[0]
WARNING = "#c2571a"
GREY = "#9aa5b1"
RULE = "#dde2e7"


def cluster_colour(cluster: int) -> str:
    return CLUSTER_COLOURS[cluster % len(CLUSTER_COLOURS)]
