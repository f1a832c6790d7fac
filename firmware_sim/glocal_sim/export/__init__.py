"""The whole detector, from raw samples to the cue, as one ONNX file or as C."""
