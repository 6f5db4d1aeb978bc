"""The dataset card of a release: a Hugging Face README with its figures, metadata and explorer."""

from gamerec_platform.card.write import write_card

__all__ = ["write_card"]
