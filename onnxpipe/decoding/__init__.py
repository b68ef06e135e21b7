"""Greedy decoding, beam search and sampling, over one driver for every decoder graph."""
