"""What a worker must settle before it loads PyTorch or XGBoost."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from riskmin.service.settings import Settings

_RESTARTED = "_RISKMIN_ONE_OPENMP"  # macOS may hide DYLD_LIBRARY_PATH from a process, so that cannot tell


def choose_gpu(settings: Settings) -> None:
    """CUDA reads these when it is first used. The order makes its numbers those of nvidia-smi."""
    if settings.gpus:
        os.environ.update(CUDA_DEVICE_ORDER="PCI_BUS_ID", CUDA_VISIBLE_DEVICES=settings.gpus[0])


def share_openmp() -> None:
    """On macOS, PyTorch brings a libomp.dylib and XGBoost loads Homebrew's. Together they crash.

    The loader takes a library of that name from DYLD_LIBRARY_PATH first, so both then get PyTorch's. It reads
    that variable only as a process starts, so this one starts again.
    """
    torch = find_spec("torch")
    if not torch or sys.platform != "darwin" or _RESTARTED in os.environ:
        return
    folder = Path(torch.origin or "").parent / "lib"
    if (folder / "libomp.dylib").exists():  # conda's PyTorch has none, and shares conda's
        folders = ":".join(filter(None, [os.environ.get("DYLD_LIBRARY_PATH"), str(folder)]))
        environment = os.environ | {"DYLD_LIBRARY_PATH": folders, _RESTARTED: "1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
