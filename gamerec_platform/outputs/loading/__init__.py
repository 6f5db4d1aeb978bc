"""Read an export as tensors."""
