"""A player who stops playing, and lets the recording run on."""

from tests.recorder3d.hand import RATE

PADDINGS = ("idle", "stuck", "pan", "macro")
PLAYS_FOR_S = 4.0  # Of the recording, before the padding begins.


class Padder:
    def __init__(self, spec, first_step, degrees_per_count):
        rng = spec.rng("padder")
        self.kind = next((name for name in PADDINGS if name in spec.effects), None)
        self._first = first_step + round(PLAYS_FOR_S * RATE)
        self._period = round(rng.uniform(1, PLAYS_FOR_S) * RATE)
        self._counts_a_step = rng.choice((-1, 1)) * rng.uniform(15, 90) / degrees_per_count / RATE

    def is_on(self, step):
        return bool(self.kind) and step >= self._first

    def hand(self, step, game):
        """Return this step's mouse counts and held keys."""
        if self.kind == "macro":
            return game.mouse[step - self._period].tolist(), game.held[step - self._period]
        across = round(self._counts_a_step * (step + 1)) - round(self._counts_a_step * step)
        return [across if self.kind == "pan" else 0, 0], frozenset({"W"} if self.kind == "stuck" else ())
