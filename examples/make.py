"""Write the invented tables of the task guides: python examples/make.py"""

from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).parent


def survey(rng: np.random.Generator, n: int = 900) -> pl.DataFrame:
    """Drivers, cyclists and transit riders (50, 20 and 30%). Cyclists were asked twice as often."""
    kind = rng.choice(3, n, p=np.array([50, 40, 30]) / 120)
    chances = {
        "q_owns_car": (0.95, 0.35, 0.2),
        "q_drives_daily": (0.85, 0.08, 0.05),
        "q_owns_bike": (0.3, 0.97, 0.25),
        "q_cycles_weekly": (0.06, 0.88, 0.08),
        "q_has_transit_pass": (0.05, 0.25, 0.9),
        "q_takes_bus_weekly": (0.1, 0.2, 0.85),
        "q_wants_bike_lanes": (0.25, 0.9, 0.55),
        "q_wants_more_parking": (0.8, 0.15, 0.25),
    }
    table = {"respondent_id": np.arange(n) + 1001}
    for name, each in chances.items():
        answers = np.where(rng.random(n) < np.take(each, kind), "Yes", "No")
        table[name] = np.where(rng.random(n) < 0.06, "", answers)
    table["age"] = np.clip(rng.normal(np.take([48, 36, 41], kind), 11), 18, 85).round().astype(int)
    homes = np.array([[0.15, 0.5, 0.35], [0.65, 0.3, 0.05], [0.55, 0.4, 0.05]])
    table["home"] = [rng.choice(["city", "suburb", "village"], p=homes[k]) for k in kind]
    table["sampling_weight"] = (np.take([1.2, 0.6, 1.2], kind) * rng.uniform(0.8, 1.2, n)).round(3)
    return pl.DataFrame(table)


def wells(rng: np.random.Generator, n: int = 300) -> pl.DataFrame:
    """Clean wells, wells under farmland and wells in bedrock, with log-normal concentrations."""
    kind = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    medians_and_limits = {
        "nitrate": ((1.5, 25, 0.8), 0.5),
        "chloride": ((12, 45, 20), 1),
        "sulfate": ((15, 30, 90), 1),
        "arsenic": ((0.7, 0.9, 14), 0.5),
        "uranium": ((0.4, 1.5, 9), 0.2),
    }
    table, shared = {"well": [f"W{i + 1:03}" for i in range(n)]}, rng.normal(size=n)
    for name, (medians, limit) in medians_and_limits.items():
        values = np.take(medians, kind) * np.exp(0.3 * shared + 0.45 * rng.normal(size=n))
        cells = [f"<{limit}" if value < limit else f"{value:.3g}" for value in values]
        table[name] = np.where(rng.random(n) < 0.04, "", cells)
    table["depth_m"] = (np.take([30, 18, 85], kind) * np.exp(0.3 * rng.normal(size=n))).round()
    return pl.DataFrame(table)


def proteins(rng: np.random.Generator, n: int = 400) -> pl.DataFrame:
    """Log₂ intensities that rise, fall, peak or dip. A faint one is often missed, and written 0."""
    hours, kind = np.array([0, 1, 2, 4, 6, 8, 12, 24]), rng.integers(4, size=n)
    steps = np.linspace(-1, 1, len(hours))
    shapes = np.array([steps, -steps, 1 - 2 * steps**2, 2 * steps**2 - 1])
    x = rng.normal(25, 2, (n, 1)) + rng.uniform(1, 2, (n, 1)) * shapes[kind]
    x += 0.35 * rng.normal(size=x.shape)
    x[x + 0.4 * rng.normal(size=x.shape) < 22] = 0
    columns = {f"LFQ {hour}h": x[:, j].round(2) for j, hour in enumerate(hours)}
    names = [f"P{number}" for number in 10_000 + rng.choice(80_000, n, replace=False)]
    return pl.DataFrame({"Protein": names, "Peptides": rng.poisson(8, n) + 1, **columns})


def customers(rng: np.random.Generator, n: int = 1200) -> pl.DataFrame:
    """A shop's regulars, bargain hunters, big spenders and lapsed customers (40, 30, 12, 18%)."""
    kind = rng.choice(4, n, p=[0.4, 0.3, 0.12, 0.18])

    def around(medians: list[float], spread: float) -> np.ndarray:
        return np.take(medians, kind) * np.exp(spread * rng.normal(size=n))

    channels = np.array([[0.6, 0.3, 0.1], [0.1, 0.25, 0.65], [0.15, 0.8, 0.05], [0.35, 0.45, 0.2]])
    discounted = rng.beta(np.take([3, 12, 1.5, 4], kind), np.take([14, 6, 14, 10], kind))
    since = 2025 - rng.binomial(15, np.take([0.55, 0.2, 0.4, 0.5], kind))
    table = pl.DataFrame(
        {
            "customer_id": [f"C{number}" for number in 10_000 + rng.choice(80_000, n, False)],
            "customer_since": since,
            "orders_per_year": 1 + rng.poisson(around([22, 9, 6, 1], 0.2)),
            "average_basket": around([42, 27, 160, 45], 0.3).round(2),
            "percent_on_discount": (100 * discounted).round().astype(int),
            "days_since_order": around([12, 30, 45, 260], 0.5).round().astype(int),
            "main_channel": [rng.choice(["store", "web", "app"], p=channels[k]) for k in kind],
            "satisfaction": 1 + rng.binomial(9, np.take([0.8, 0.65, 0.75, 0.45], kind)),
        }
    )
    gaps = {"average_basket": 0.04, "percent_on_discount": 0.06, "main_channel": 0.08}
    return table.with_columns(
        table[name].clone().scatter(np.flatnonzero(rng.random(n) < share), None)
        for name, share in (gaps | {"satisfaction": 0.3}).items()
    )


def visits(rng: np.random.Generator, n: int = 300) -> pl.DataFrame:
    """Patients whose pain eases fast, eases slowly or comes back (45, 35, 20%), a line a visit.

    Visits are up to five days off their schedule. After a good one, a patient may stop coming.
    """
    kind, planned = rng.choice(3, n, p=[0.45, 0.35, 0.2]), np.arange(0, 24, 4)
    weeks = planned + np.c_[np.zeros(n), rng.uniform(-0.7, 0.7, (n, 5))].round(1)
    courses = [22 + 44 * np.exp(-weeks / 4), 70 - 1.3 * weeks, 64 + 0.3 * weeks * (weeks - 19)]
    own = rng.normal(0, 4.5, (n, 1)) + rng.normal(0, 0.25, (n, 1)) * weeks
    pain = np.choose(kind[:, None], courses) + own + rng.normal(0, 3, weeks.shape)
    steps = 9000 - 80 * pain + rng.normal(0, 900, (n, 1)) + rng.normal(0, 500, weeks.shape)
    stays = rng.random(weeks.shape) > np.where(pain < 35, 0.2, 0.04)
    seen = np.c_[np.ones(n), stays[:, :-1].cumprod(axis=1)] > 0
    age, patient = rng.normal(np.take([52, 60, 58], kind), 9).astype(int), np.nonzero(seen)[0]
    return pl.DataFrame(
        {
            "patient": [f"P{number + 101}" for number in patient],
            "age": age[patient],
            "week": weeks[seen],
            "pain": pain[seen].round().astype(int),
            "daily_steps": steps[seen].round(-1).astype(int),
        }
    )


if __name__ == "__main__":
    for make in (survey, wells, proteins, customers, visits):
        make(np.random.default_rng(0)).write_csv(HERE / f"{make.__name__}.csv", quote_style="never")
