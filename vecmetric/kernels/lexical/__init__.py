"""Kernels of BLEU, chrF, TER, METEOR and ROUGE-L, and the tokenizer that they share."""
