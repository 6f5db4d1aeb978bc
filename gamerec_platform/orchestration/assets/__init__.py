"""The software-defined assets. Each is a few lines around a step that skips itself when its output is there."""
