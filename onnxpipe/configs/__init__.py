"""One TOML file for each model preset, and its typed loader."""
