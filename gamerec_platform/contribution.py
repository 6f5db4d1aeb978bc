"""The draws behind a contribution's ratio, at the address that docs/methods.md gives."""

from gamerec_platform.steps.contribution.vendi import plan_draws

__all__ = ["plan_draws"]
