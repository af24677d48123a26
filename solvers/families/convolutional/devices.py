"""Where a network is trained, and what happens when a GPU fails."""

import gc
import traceback
from collections.abc import Callable
from contextlib import suppress

import torch

from riskmin.solvers.core.errors import Unsupported, first_line
from riskmin.solvers.core.results import Fit, Notice

# PyTorch's OutOfMemoryError and AcceleratorError are RuntimeErrors. cuDNN and cuBLAS raise plain ones.
_GPU_ERRORS = (RuntimeError, torch.cuda.DeferredCudaCallError)


def on_best_device(wanted: str, train: Callable[[torch.device], Fit]) -> Fit:
    """`wanted` is the spec's `cnn.device`."""
    if wanted == "cuda" and not torch.cuda.is_available():
        raise Unsupported('cnn.device is "cuda", and PyTorch finds no GPU on this worker. Set it to "auto".')
    if wanted == "cpu" or not torch.cuda.is_available():
        return train(torch.device("cpu"))
    try:
        return _on_gpu(train)
    except torch.OutOfMemoryError:
        problem = "The GPU has too little free memory for these images."
    except _GPU_ERRORS as error:
        cause = first_line(error)
        problem = f"The GPU failed, and may not work until the worker is started again: {cause}."
    if wanted == "cuda":
        raise Unsupported(f'{problem} Set cnn.device to "cpu".')
    warning = Notice(
        "gpu_failed", f"{problem} The network was trained on the CPU, in the time that was left."
    )
    return train(torch.device("cpu")).with_warning(warning)


def _on_gpu(train: Callable[[torch.device], Fit]) -> Fit:
    """However it ends, the memory is given back, since other workers may use the same GPU."""
    try:
        return train(torch.device("cuda"))
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # their variables hold the tensors
        raise
    finally:
        gc.collect()
        with suppress(RuntimeError):  # after some errors, every later call to CUDA fails
            torch.cuda.empty_cache()
