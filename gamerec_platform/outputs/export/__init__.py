"""A release as clips for training."""
