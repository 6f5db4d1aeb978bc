"""What is written for people and for training."""
