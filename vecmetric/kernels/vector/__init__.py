"""Kernels of the vector metrics: subword segmentation, token alignment and dense layers."""
