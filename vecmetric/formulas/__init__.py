"""Pooling, distances and heads. Each is written once: NumPy arrays score, torch tensors train."""
