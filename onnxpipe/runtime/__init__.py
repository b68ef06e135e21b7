"""Devices, sessions, the model store, and the windowing and padding layer."""
