"""Title contributions beside a plain vendi-score loop over the same draws."""

import time
from collections import defaultdict

import numpy as np
from vendi_score import vendi

from gamerec_platform.contribution import leave_one_out, plan_draws
from gamerec_platform.model.settings import ContributionSettings
from tests.benchmarks.workbench import Row
from tests.embedded import cluster


def plain_ratios(embeddings, draws, kernel_scale):
    own, baselines = defaultdict(list), defaultdict(list)
    for draw in draws:
        drawn = embeddings[draw.rows].astype(np.float64)
        kernel = np.exp(-(1 - drawn @ drawn.T) / kernel_scale)
        whole = vendi.score_K(kernel)
        for title, removal in draw.removals.items():
            drops = [whole - _score_without(kernel, removed) for removed in (removal.own, *removal.baselines)]
            own[title].append(drops[0])
            baselines[title].append(np.mean(drops[1:]))
    return {title: np.mean(own[title]) / np.mean(baselines[title]) for title in own}


def _score_without(kernel, removed):
    return vendi.score_K(np.delete(np.delete(kernel, removed, axis=0), removed, axis=1))


def measure():
    """One modality of 20 titles of unequal size and variety, at the default of 2,048 frames a draw."""
    random, settings = np.random.default_rng(0), ContributionSettings()
    counts, spreads = random.integers(100, 600, 20), random.uniform(0.2, 0.5, 20)
    embeddings = np.concatenate([cluster(t, counts[t], spread=spreads[t], width=768) for t in range(20)])
    titles = np.repeat([f"title {t}" for t in range(20)], counts)

    start = time.perf_counter()
    _, ours = leave_one_out(embeddings, titles, "title", settings)
    between = time.perf_counter()
    plain = plain_ratios(embeddings, plan_draws(titles, settings), settings.kernel_scale)
    ours_s, plain_s = between - start, time.perf_counter() - between
    assert max(abs(ours[title]["ratio"] - ratio) for title, ratio in plain.items()) < 1e-4
    yield Row("20 titles", ours_s, ("plain vendi-score loop", plain_s), faster=3)
