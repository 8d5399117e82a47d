"""Weights in a few bits each. docs/models.md has the layout."""

import numpy as np

BLOCK = 64
SMALLEST_PACKED = 32768
SCALES = ":scales"
# A step a little too small for a block's largest value often fits the rest much better.
STEP_CHOICES = np.linspace(1.1, 0.7, 17, dtype=np.float32)


def _quantise(blocks: np.ndarray, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """For each row: integers that fit in `bits` with their sign, and the step between them with the least error."""
    limit = 1 << bits - 1
    # There is one more negative code, so the step takes the sign that gives it to the largest value.
    full_steps = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1) / -limit
    candidates = (full_steps * STEP_CHOICES).astype(np.float16)
    candidates[candidates == 0] = np.finfo(np.float16).smallest_subnormal

    def codes(steps: np.ndarray) -> np.ndarray:
        return np.rint(blocks / steps).clip(-limit, limit - 1)

    errors = [np.square(codes(steps) * steps - blocks).sum(1) for steps in candidates.T[..., None].astype(np.float32)]
    steps = np.take_along_axis(candidates, np.argmin(errors, 0)[:, None], 1)
    return codes(steps).astype(np.int8), steps


def pack(weights: dict[str, np.ndarray], bits: int) -> dict[str, np.ndarray]:
    """Linear layers take `bits`, and other tensors 8. Small ones stay as they are, and all do if `bits` is 32."""
    stored = {}
    for name, values in weights.items():
        if bits == 32 or values.size < SMALLEST_PACKED or values.size % BLOCK:
            stored[name] = values.copy(order="C")
            continue
        own_bits = bits if values.ndim == 2 and len(values) % 8 == 0 else 8
        codes, stored[name + SCALES] = _quantise(values.reshape(-1, BLOCK), own_bits)
        stored[name] = codes.reshape(values.shape)
        if own_bits < 8:
            planes = np.unpackbits(stored[name].view(np.uint8)[None], 0, bits, "little")
            stored[name] = np.ascontiguousarray(np.packbits(planes, 1))
    return stored


def unpack(stored: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    weights = {name: values for name, values in stored.items() if not name.endswith(SCALES)}
    for name in [name for name in weights if name + SCALES in stored]:
        codes = stored[name]
        if codes.dtype == np.uint8:
            *planes, sign = np.unpackbits(codes, 1).view(np.int8)
            codes = sum((plane << bit for bit, plane in enumerate(planes)), -sign << len(planes))
        weights[name] = (codes.reshape(-1, BLOCK) * stored[name + SCALES].astype(np.float32)).reshape(codes.shape)
    return weights
