"""Races onnxpipe against the usual tool for each job. `docs/performance.md` has the method."""
