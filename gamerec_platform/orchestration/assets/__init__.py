"""The software-defined assets. Each makes its own output and no other, and skips that if it is there."""
