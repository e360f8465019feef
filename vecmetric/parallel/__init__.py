"""Scoring across processes: `torch.distributed` ranks and Dask clusters."""
