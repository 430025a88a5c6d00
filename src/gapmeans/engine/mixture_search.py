"""Provisional."""

from functools import partial

import numpy as np

from gapmeans.engine import ellipsoids, mixture, starts
from gapmeans.engine.blocks import LocalBlocks, with_indicators
from gapmeans.engine.mixture import Setting, Structure


def search(task, count, trust, structure):
    p = task.sample.x.shape[1]
    block = ellipsoids.prepare(task.sizes, task.sample)
    freq = np.bincount(block.levels[block.levels >= 0], minlength=task.sizes.sum()) + 0.5
    if len(task.sizes):
        freq /= np.repeat(np.add.reduceat(freq, np.cumsum(task.sizes) - task.sizes), task.sizes)
    setting = Setting(ellipsoids.floors(task.sample.x), freq, task.sizes, trust)
    wide = with_indicators(task.sample, task.sizes)
    seeder = starts.Seeder(wide.x)
    fixed = starts.class_centres(wide, task.n_classes)
    shape = Structure("shared", diagonal=p > 160)
    fits = []
    for i in range(task.n_init):
        labels = seeder.kmeans(seeder.seed(count, task.rng(i), fixed))[1]
        params = mixture.from_weights(block, np.eye(count)[labels], shape, setting, 6.0)
        fits.append(mixture.fit(LocalBlocks([block]), params, shape, setting, 40, 1e-3))
    best = min(fits, key=lambda f: f.objective)
    blocks = task.blocks.map(partial(ellipsoids.prepare, task.sizes)).keep()
    return mixture.fit(blocks, best.params, shape, setting, task.max_iter, task.tol, True), shape
