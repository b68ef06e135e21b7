"""Development scripts that need PyTorch and the upstream exporters."""
