"""The Open Inference Protocol (KServe V2) over HTTP, with Triton's extension for binary tensors."""
