"""Draw the manual's pictures: `python examples/pictures.py`."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

import gapmeans as gm

HERE = Path(__file__).parent
PICTURES = HERE.parent / "docs" / "pictures"


def draw(name: str, result: gm.Result, *plots: Callable, height: float = 4.0) -> None:
    """The plots side by side."""
    figure = Figure(figsize=(10 if len(plots) > 1 else 7.5, height), layout="constrained")
    for plot, axes in zip(plots, figure.subplots(1, len(plots), squeeze=False)[0], strict=True):
        plot(result, ax=axes)
    figure.savefig(PICTURES / f"{name}.png", dpi=90)


def main() -> None:
    overview = gm.plot.row_map, gm.plot.heatmap
    draw("penguins", gm.cluster(HERE / "penguins_raw.csv", ignore="Species"), *overview)
    draw("lab-values", gm.cluster(HERE / "wells.csv", id="well", describe="depth_m"), *overview)
    survey = gm.cluster(HERE / "survey.csv", 3, method="latent-class", use="q_*")
    draw("survey", survey, gm.plot.items)
    gaps = {"use": "LFQ*", "missing_values": "LFQ*=0"}
    proteins = gm.cluster(HERE / "proteins.csv", scale="rows", **gaps)
    draw("proteins", proteins, gm.plot.profiles, height=6.5)
    visits = gm.cluster(HERE / "visits.csv", id="patient", pivot="week", describe="age")
    draw("trajectories", visits, gm.plot.trajectories)
    names = ["Regulars", "Bargain hunters", "Lapsed", "Big spenders"]
    aside = {"id": "customer_id", "describe": "satisfaction"}
    draw("segments", gm.cluster(HERE / "customers.csv", names=names, **aside), *overview)


if __name__ == "__main__":
    main()
