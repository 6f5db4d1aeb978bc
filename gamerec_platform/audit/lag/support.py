"""Put every block's scores on one scale, on which they can be added up."""

import numpy as np

WILD_SHARE = 0.1  # of blocks that point at a wrong lag, however sure they look


def to_support(likelihood: np.ndarray) -> np.ndarray:
    """How much each block speaks for each lag, in nats, against a lag drawn at random.

    A block without signal gives 0 everywhere. However sure, a block gives at most log(lags) for its lag and
    log(WILD_SHARE) against the others, so that only several blocks that agree can establish a lag.
    """
    odds = np.exp(likelihood - likelihood.max(axis=1, keepdims=True))
    return np.log(WILD_SHARE + (1 - WILD_SHARE) * odds / odds.mean(axis=1, keepdims=True))
