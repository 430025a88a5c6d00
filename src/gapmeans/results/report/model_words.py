"""A mixture's settings in words. Each has its sentence, so that a paragraph can leave none out."""

import math
from collections.abc import Callable

from gapmeans.results.diagnostics.findings import UNORDERED, Findings, Fitting
from gapmeans.results.report.describe import counted, listed, number
from gapmeans.results.report.summary import named, short

KINDS = {
    "number": "continuous",
    "count": "count",
    "ordinal": "ordinal",
    "binary": "binary",
    "category": "nominal",
}
_STRUCTURES = {
    "spherical": "one spherical {} for all clusters",
    "shared-diagonal": "one diagonal {} for all clusters",
    "diagonal": "a diagonal {} for each cluster",
    "shared": "one full {} for all clusters",
    "shrunk": "a full {} for each cluster, shrunk towards their average",
    "full": "a full {} for each cluster",
    "low-rank": "one {} for all clusters, a diagonal plus ",
}


def _has_numbers(f: Findings) -> bool:
    return bool(set(f.treatment.kinds.values()) - set(UNORDERED))


def _shrinkage(f: Findings, fit: Fitting) -> str:
    name = "a finite mixture" if _has_numbers(f) else "a latent class model"
    if not (factor := fit.settings["shrinkage"]):
        return f"The model was {name}, fitted by maximum likelihood with the EM algorithm."
    priors = [f"a prior of {factor / 2:g} rows on each cluster’s share and probabilities"]
    priors += ["shrinkage of the covariances", "a floor on the variances"] * _has_numbers(f)
    return f"The model was {name}, fitted by EM with {listed(priors)} (shrinkage {factor:g})."


def _distributions(f: Findings, fit: Fitting) -> str:
    kinds, dof, parts = set(f.treatment.kinds.values()), fit.settings["dof"], []
    if _has_numbers(f):
        family = f"t distribution with {dof:.3g} degrees of freedom and"
        family, matrix = (
            ("normal distribution with", "covariance") if dof == math.inf else (family, "scale")
        )
        structure = _STRUCTURES[fit.settings["structure"]].format(f"{matrix} matrix")
        structure += counted(fit.factors, "factor") * bool(fit.factors)
        how = (
            "held-out labels"
            if f.given_labels
            else "held-out likelihood and agreement between structures"
        )
        structure += f" (chosen by {how})" * ("structure" in fit.chosen and f.components == 1)
        parts.append(f"numeric variables followed a multivariate {family} {structure}")
    if words := [KINDS[kind] for kind in UNORDERED if kind in kinds]:
        parts.append(f"{listed(words)} variables were independent")
    return f"Within a cluster, {'; '.join(parts)}."


def _components(f: Findings, fit: Fitting) -> str:
    if (size := fit.settings["components"]) == 1:
        return ""
    how = ", which scored above a partition into ellipsoids" * ("components" in fit.chosen)
    return (
        f"Each cluster was itself a mixture of up to {size} such distributions, started from the "
        f"Genie partition of a graph of neighbours (Gagolewski, Bartoszuk and Cena 2016){how}."
    )


def _robust(f: Findings, fit: Fitting) -> str:
    if not (fit.settings["robust"] and _has_numbers(f)):
        return ""
    said = "A flat background component took the rows that fitted no cluster."
    if fit.wild_cells:
        said += (
            f" Wild cells, far beyond the rest of their variable ({fit.wild_cells:,}"
            f"{' in a sample' * bool(f.counts)}), were fitted as missing, and counted in the "
            "likelihood at a fence"
        )
        rows = f"; the numbers of {counted(fit.unfitted_rows, 'row')} with many were not fitted"
        said += rows * bool(fit.unfitted_rows) + "."
    return said


def _ordinal(f: Findings, fit: Fitting) -> str:
    return "Ordinal variables entered as numeric scores." * (
        "ordinal" in f.treatment.kinds.values()
    )


def _logarithms(f: Findings, fit: Fitting) -> str:
    def formula(name: str, side: str) -> str:
        origin, name = f.treatment.origins[name], short(name)
        if side != "log":
            return f"ln({number(origin, digits=4)} − {name})"
        shift = f" {'+' if origin < 0 else '−'} {number(abs(origin), digits=4)}"
        return f"ln({name}{shift * bool(origin)})"

    if not (scales := [formula(*pair) for pair in f.treatment.transforms.items()]):
        return ""
    how = ", chosen by the likelihood" * ("log_columns" in fit.chosen)
    return f"Some variables entered on a log scale{how}: {listed(scales, 12)}."


def _censored(f: Findings, fit: Fitting) -> str:
    heaps = [f"{name} at {value:.10g}" for name, own in f.treatment.heaps.items() for value in own]
    said = (
        [f"Values beyond a limit in {named(f.bounded)} were modelled as censored."]
        if f.bounded
        else []
    )
    if heaps:
        said.append(f"Heaps at the end of a scale ({named(heaps)}) were modelled as censored.")
    return " ".join(said)


def _selection(f: Findings, fit: Fitting) -> str:
    if not (kept := fit.settings["select_columns"]):
        return ""
    why = "were found not to" if "select_columns" in fit.chosen else "were taken not to"
    idle = named(name for name in f.columns if name not in {*kept, *f.treatment.restated})
    return f"Variables that {why} separate the clusters ({idle}) had one distribution for all."


def _restated(f: Findings, fit: Fitting) -> str:
    if not (names := f.treatment.restated):
        return ""
    return (
        f"Variables that others determine ({named(names)}) were not counted again, and were "
        "imputed to agree with those."
    )


def _labels(f: Findings, fit: Fitting) -> str:
    if not fit.settings["supervision"]:
        return ""
    held = "held to" if fit.settings["supervision"] == "clamp" else "20 times as likely in"
    how = ", chosen by cross-validation" * ("unlabelled_weight" in fit.chosen)
    weight = fit.settings["unlabelled_weight"]
    return f"Labelled rows were {held} their class, and others had the weight {weight:g}{how}."


def _temperature(f: Findings, fit: Fitting) -> str:
    if f.n_clusters == 1:
        return ""
    if fit.settings["blend"]:
        return (
            "An unlabelled row’s memberships were the mean of the posterior probabilities, those "
            "of a logistic regression, and those of prototypes fitted to labels spread over a "
            "graph of neighbours (Zhou et al. 2004)."
        )
    if (temperature := fit.settings["temperature"]) == 1:
        return "Memberships were the posterior probabilities."
    how = ", calibrated by cross-validation" * ("temperature" in fit.chosen)
    return f"Memberships were posterior probabilities at a temperature of {temperature:.3g}{how}."


def _starts(f: Findings, fit: Fitting) -> str:
    if f.n_clusters == 1 or fit.settings["supervision"] or f.components > 1:
        return ""
    if starts := f.statistics.get("starts"):
        replicated = f.statistics["replicated"]
        return f"The best maximum was reached by {replicated:,} of {counted(starts, 'start')}."
    return f"The fit came from the best of up to {counted(fit.settings['n_init'], 'start')}."


SENTENCES: dict[tuple[str, ...], Callable[[Findings, Fitting], str]] = {
    ("shrinkage",): _shrinkage,
    ("dof", "structure"): _distributions,
    ("components",): _components,
    ("robust",): _robust,
    ("ordinal_as",): _ordinal,
    ("log_columns",): _logarithms,
    ("heaps",): _censored,
    ("keep_restated",): _restated,
    ("select_columns",): _selection,
    ("supervision", "unlabelled_weight"): _labels,
    ("temperature", "blend"): _temperature,
    ("n_init",): _starts,
}
"""By the settings that each speaks of. It is empty where they play no part."""
