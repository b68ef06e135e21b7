"""`onnxpipe serve`: LibreTranslate's and OpenAI's protocols over the pipelines."""
