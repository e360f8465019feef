"""What every metric shares: the base classes, input checks, batches, rows and explanations."""
