"""Readers and writers of users' files: judgments and model folders."""
