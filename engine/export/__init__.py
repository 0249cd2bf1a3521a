"""A model in other languages: text, DOT, ONNX, SQL and Python."""
