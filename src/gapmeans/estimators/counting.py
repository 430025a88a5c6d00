"""Provisional."""

from gapmeans import metrics


def by_silhouette(mixed, task, trial):
    scores = {
        k: metrics.fuzzy_silhouette(task.sample.x, trial(task, k))
        for k in range(2, min(6, len(task.sample.x)))
    }
    order = sorted(scores, key=scores.get, reverse=True)
    return order[0], scores, order[1]
