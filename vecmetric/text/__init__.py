"""Typography, letter case and language codes."""
