"""Prediction written as ONNX operators. It is plain data, so nothing here needs the onnx package."""
