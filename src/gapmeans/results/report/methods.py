"""The paragraph that tells a paper's reader how the clusters were found."""

import numpy as np

from gapmeans import __version__
from gapmeans.estimators.methods import METHODS
from gapmeans.results.diagnostics.findings import Findings, Fitting
from gapmeans.results.report.describe import counted, listed, number, percent
from gapmeans.results.report.model_words import KINDS, SENTENCES
from gapmeans.results.report.summary import against_bic, firmness, named, short

_SCALES = {"standard": "standardised", "minmax": "scaled to their range"}


def _data(f: Findings) -> list[str]:
    kinds = list(f.treatment.kinds.values())
    tally = [f"{kinds.count(kind):,} {word}" for kind, word in KINDS.items() if kind in kinds]
    if len(tally) == 1:
        tally = [f"all {KINDS[kinds[0]]}"]
    said = [
        f"We clustered {counted(f.n_rows, 'row')} on {counted(len(f.columns), 'variable')}"
        f"{f' ({listed(tally, 5)})' if tally else ''} with gapmeans {__version__}."
    ]
    if f.profiles:
        said.append("Each row was standardised on its own.")
    if f.has_noise:
        said.append(
            "Profiles that were likelier noise than any shape, or were outliers "
            f"({f.status_counts['outlier']:,}), were counted in no cluster."
        )
    if f.weights_column:
        said.append(
            f"Rows were weighted by {short(f.weights_column)}, with the weights rescaled to sum to "
            "Kish’s effective sample size."
        )
    if f.subjects is not None and f.identifier is not None:
        said.append(
            f"Rows that shared a value of {short(f.identifier.name)} were fitted as independent, "
            "and were one subject in standard errors, tests and resampling."
        )
    if f.given_labels:
        said.append(f"Known classes in {short(f.given_labels.column)} guided the fit.")
    return said


def _named_method(f: Findings, fit: Fitting) -> list[str]:
    source = METHODS[f.method].source if f.method in METHODS else "gapmeans"
    fuzzy = f", with the fuzzifier m = {fit.fuzzifier:.3g}" * (not f.probabilistic)
    said = [f"The method was {f.method} ({source}){fuzzy}."]
    if fit.beta is not None:
        said.append(f"The exponent on the feature weights was β = {fit.beta:.3g}.")
    if fit.sigma is not None:
        said.append(f"The kernel’s width was σ = {fit.sigma:.3g}.")
    if fit.scale in _SCALES:
        said.append(f"Variables were {_SCALES[fit.scale]}.")
    return said


def _gaps(f: Findings, fit: Fitting) -> list[str]:
    if not f.gap_shares.any():
        return []
    low = f.treatment.low_gaps
    text = f"Of the cells, {percent(f.gap_shares.mean())} were missing. They were taken as missing "
    text += f"because they were low in {named(low)}" if low else "at random"
    if low and f.gap_shares[~np.isin(f.columns, low)].any():
        text += ", and at random elsewhere"
    said = [f"{text}{', and integrated out of the likelihood' * f.probabilistic}."]
    if doubtful := f.treatment.doubtful_gaps:
        said.append(f"Intervals for {named(doubtful)} allow for both low and random gaps.")
    if fit.max_missing is not None:
        said.append(f"Rows lacking over {fit.max_missing:.0%} of their cells were not fitted.")
    return said


def _count(f: Findings) -> list[str]:
    search = f.count_scores
    if search is None:
        classes = f.given_labels.values.drop_nulls().n_unique() if f.given_labels else 0
        why = "that of the classes" if classes == f.n_clusters else "fixed in advance"
        return [f"The number of clusters, {f.n_clusters}, was {why}."]
    if not search.scores:
        return ["A test of structure found no clusters, so no counts were compared."]
    low, high = min(search.scores), max(search.scores)
    if search.name == "BIC":
        flawed = f.count_table is not None and f.count_table["problem"].count()
        sound = " of those that were identified and not degenerate" * bool(flawed)
        return [
            f"Models of {low} to {high} clusters were each fitted in full, and that of "
            f"{f.n_clusters} had the lowest BIC{sound}."
        ]
    tried = f"Counts up to {high} were compared by {search.name}"
    if search.name == "support":
        tried += (
            ", the softmax of a weighted sum of each trial partition’s gain in BIC, its modularity "
            "on a graph of neighbours and other measures, with weights fitted to public tables"
        )
    if not f.has_clusters:
        return [f"{tried}; a test of structure found none convincingly better than one group."]
    score = search.scores.get(f.n_clusters, np.nan)
    said = [f"{tried}. The count chosen was {f.n_clusters}, with a score of {number(score)}."]
    return [*said, firmness(f), against_bic(f)]


def _bootstrap(f: Findings, fit: Fitting) -> list[str]:
    if not (n := fit.settings.get("bootstrap")):
        return []
    return [
        "Each count was tested against one fewer by the parametric bootstrap of the likelihood "
        f"ratio, on {counted(n, 'table')} drawn with the real one’s gaps."
    ]


def _ending(f: Findings, fit: Fitting) -> list[str]:
    ending = "converged" if fit.converged else "was stopped before it had converged"
    ending = "took the rows once, in order" if fit.online else ending
    text, own = f"The final fit {ending} (random seed {fit.seed})", f.statistics
    if own:
        text += (
            f", with a log-likelihood of {own['log_likelihood']:,.1f} for "
            f"{own['parameters']:,} parameters and a BIC of {own['bic']:,.1f}"
        ).replace(" -", " −")
        if f.n_clusters > 1:
            text += f"; the relative entropy was {own['relative_entropy']:.2f}"
        if f.is_sampled(own["rows"]):
            text += f" (on a sample of {counted(round(own['rows']), 'row')})"
    said = [f"{text}."]
    if f.stability is not None and np.isfinite(f.stability).any():
        said.append(
            "The clusters’ mean Jaccard overlap with those of reruns on subsamples was at least "
            f"{np.nanmin(f.stability):.2f}."
        )
    if problem := own.get("problem"):
        said.append(f"It was {problem}.")
    return said


def _estimates(f: Findings, fit: Fitting) -> list[str]:
    said = []
    if fit.settings and f.n_clusters > 1:
        said.append(
            "Profiles are means weighted by the posterior memberships, with sandwich standard "
            f"errors{' that allow for the error in the model’s parameters' * (f.components == 1)}."
        )
    if f.gap_shares[f.is_number].any() and not f.profiles:
        said.append("To allow for gaps, observed values were calibrated to the other variables.")
    if (f.bounded or f.treatment.low_gaps) and not f.profiles:
        said.append(
            "In means, censored values counted by their posterior expectation, under a normal "
            "distribution after a logarithm of unknown origin."
        )
    if f.outcomes is not None and f.n_clusters > 1:
        designed = f.row_weights is not None or f.subjects is not None
        how = "the BCH correction for misassignment (Bolck, Croon and Hagenaars 2004)"
        said.append(
            f"We compared {named(f.outcomes['column'].unique(maintain_order=True))} between the "
            f"clusters, with {how if f.probabilistic else 'no correction for misassignment'}, by "
            "Welch’s test for means, or a score test where they were skewed, and Pearson’s χ² for "
            f"proportions{', with Rao and Scott’s correction for the design' * designed}."
        )
    if f.covariates is not None and f.n_clusters > 1:
        how = (
            "three-step maximum likelihood (Vermunt 2010)"
            if f.probabilistic
            else "multinomial logistic regression, with no correction for misassignment"
        )
        said.append(
            f"Membership was regressed on the covariates by {how}, in the rows that had them all, "
            "with sandwich standard errors."
        )
    if fit.n_draws:
        said.append(
            f"Missing cells were imputed {counted(fit.n_draws, 'time')}, each from the model "
            "refitted under Bayesian bootstrap weights."
        )
    return said


def paragraph(f: Findings) -> str:
    """Empty for a saved model, whose paragraph is in the report of its fit."""
    if (fit := f.fitting) is None:
        return ""
    model = (
        [words(f, fit) for words in SENTENCES.values()] if fit.settings else _named_method(f, fit)
    )
    parts = (
        _data(f),
        model,
        _gaps(f, fit),
        _count(f),
        _bootstrap(f, fit),
        _ending(f, fit),
        _estimates(f, fit),
    )
    return " ".join(sentence for part in parts for sentence in part if sentence)
