"""The user's own text on the dataset card."""

from gamerec_platform.settings.section import Section, SettingsPath


class CardSettings(Section):
    references: dict[str, SettingsPath] = {}
    """Reference trajectories by name: a TUM or RealEstate10K file, or a folder of them."""
