"""What each title and session adds to a release's diversity, and which ones repeat each other."""

from gamerec_platform.contribution.draws import Draw, Removal, plan_draws
from gamerec_platform.contribution.tables import contributions

VERSION = 1

__all__ = ["VERSION", "Draw", "Removal", "contributions", "plan_draws"]
