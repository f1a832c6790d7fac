"""Trained models: in NumPy, as an ONNX file, and the wearer's correction to either."""
