"""A model as SQL, Python or ONNX."""
