"""The parts of `Transcriber`."""
