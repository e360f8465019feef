"""Adapters for training frameworks, one module each. They take references per segment."""
