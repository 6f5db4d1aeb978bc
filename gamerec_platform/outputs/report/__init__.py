"""The report on a whole delivery."""
