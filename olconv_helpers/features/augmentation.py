"""Shrinking and random alteration of fields for the CNNs (Felipe et al., Fig. 6).

The paper lists the operations and applies four at random to each copy; the strengths are ours.
"""

from collections.abc import Callable

import cv2
import numpy as np

Random = np.random.Generator
OPERATIONS_PER_COPY = 4


def resize(image: np.ndarray, size: int) -> np.ndarray:
    """Squeeze an image into a `size`-pixel square, averaging the pixels that merge."""
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)


def _hue_and_saturation(image: np.ndarray, random: Random) -> np.ndarray:
    hsv = cv2.cvtColor(image, cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + random.uniform(-20, 20)) % 360
    hsv[..., 1] = (hsv[..., 1] * random.uniform(0.8, 1.2)).clip(0, 1)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)


def _coarse_dropout(image: np.ndarray, random: Random) -> np.ndarray:
    keep = (random.random((8, 8)) > 0.08).astype(np.uint8)
    return image * cv2.resize(keep, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)[..., None]


def _blur(image: np.ndarray, random: Random) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 1.0))


def _contrast(image: np.ndarray, random: Random) -> np.ndarray:
    mean = image.mean(axis=(0, 1))
    return mean + (image - mean) * random.uniform(0.75, 1.25)


# Each takes and returns float32 RGB on a scale of 0 to 255.
OPERATIONS: dict[str, Callable[[np.ndarray, Random], np.ndarray]] = {
    "noise": lambda image, random: image + random.normal(0, random.uniform(1, 4), image.shape),
    "blur": _blur,
    "sharpen": lambda image, random: 2 * image - _blur(image, random),
    "contrast": _contrast,
    "hue and saturation": _hue_and_saturation,
    "mirror": lambda image, random: image[:, ::-1],
    "upside down": lambda image, random: image[::-1],
    "BRG": lambda image, random: image[..., [2, 0, 1]],
    "coarse dropout": _coarse_dropout,
}


def augment(image: np.ndarray, copies: int, random: Random) -> np.ndarray:
    """Return ``(1 + copies, height, width, 3)`` uint8: `image`, then its altered copies."""
    stack, operations = [image], list(OPERATIONS.values())
    for _ in range(copies):
        altered = image
        for choice in random.choice(len(operations), OPERATIONS_PER_COPY, replace=False):
            altered = operations[choice](np.ascontiguousarray(altered, np.float32), random)
            altered = altered.clip(0, 255)
        stack.append(np.rint(altered).astype(np.uint8))
    return np.stack(stack)
