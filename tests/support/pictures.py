"""Picture files, and zips of them."""

import io
import zipfile

import numpy as np
from PIL import Image

COLOURS = {"blue": (40, 60, 200), "green": (50, 190, 60), "red": (200, 50, 40)}


def saved(picture, format="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(buffer, format, **options)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def patch_of(colour, random, largest=40):
    """Noise of some size, with a patch of that colour near the middle."""
    height, width = random.integers(largest // 3, largest, 2)
    pixels = random.integers(0, 256, (height, width, 3), np.uint8)
    top, left = random.integers(0, height // 3), random.integers(0, width // 3)
    pixels[top : top + 2 * height // 3, left : left + 2 * width // 3] = COLOURS[colour]
    return pixels


def patches(count, seed=0):
    """By their paths, with a folder for each colour. Half are JPEG."""
    random, files = np.random.default_rng(seed), {}
    for number in range(count):
        colour, format = list(COLOURS)[number % 3], ("PNG", "JPEG")[number % 2]
        files[f"{colour}/{number}.{format}"] = saved(patch_of(colour, random), format)
    return files


def bars(count, classes=3, seed=0):
    """Grey noise of 12 by 12, with a bar somewhere. It is level, upright, or slanted one way or the other."""
    random, along = np.random.default_rng(seed), np.arange(-2, 3)
    images, labels = (
        random.integers(0, 60, (count, 12, 12), np.uint8),
        np.arange(count, dtype=np.int32) % classes,
    )
    for image, label, (line, column) in zip(images, labels, random.integers(3, 9, (count, 2)), strict=True):
        down, across = [(0, 1), (1, 0), (1, 1), (1, -1)][label]
        image[line + down * along, column + across * along] = 255
    return images, labels
