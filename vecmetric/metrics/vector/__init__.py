"""Metrics that compare a backend's token vectors."""
