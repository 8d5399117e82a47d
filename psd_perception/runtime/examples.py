"""Built-in inputs, on which every engine is compared with the reference."""

import numpy as np

from psd_perception.network.spec import Shape

ROOM = ((-2.0, -1.5, -1.0), (2.5, 1.0, 4.5))  # opposite corners, in metres: x right, y down, z ahead
FURNITURE = (((-1.6, 0.2, 2.4), (-0.5, 1.0, 3.2)), ((0.7, -0.7, 3.7), (1.9, 1.0, 4.5)))
# For the room and each piece of furniture, the RGB of the faces across x, y and z.
COLOURS = (
    ((200, 195, 180), (150, 115, 80), (225, 220, 205)),
    ((50, 70, 120), (90, 115, 170), (65, 90, 145)),
    ((95, 60, 35), (150, 105, 65), (130, 85, 50)),
)
TILE_METRES = 0.4


def room_picture(shape: Shape, view: int = 0) -> np.ndarray:
    """A furnished room, as RGB bytes. Each view looks a little further to the right.

    On noise or a blank image a network is undecided, and mere rounding would change its answer.
    """
    height, width = shape
    rows, columns = np.mgrid[:height, :width] + 0.5
    focal = 0.8 * max(shape)
    rays = np.dstack([(columns - width / 2) / focal + 0.1 * view, (rows - height / 2) / focal + 0.1, np.ones(shape)])
    rays[rays == 0] = 1e-9
    exits = np.maximum(ROOM[0] / rays, ROOM[1] / rays)
    depth, axis, thing = exits.min(-1), exits.argmin(-1), np.zeros(shape, int)
    for number, corners in enumerate(FURNITURE, 1):
        near, far = np.sort([corner / rays for corner in corners], 0)
        hit = (near.max(-1) > 0) & (near.max(-1) < np.minimum(far.min(-1), depth))
        depth[hit], axis[hit], thing[hit] = near.max(-1)[hit], near.argmax(-1)[hit], number
    tiles = np.floor(rays * depth[..., None] / TILE_METRES + 0.3).sum(-1) % 2
    light = (1.1 - 0.05 * depth) * np.where(axis == 1, 0.8 + 0.2 * tiles, 1)
    grain = np.random.RandomState(view).normal(0, 3, (height, width, 3))  # its stream never changes
    return (np.array(COLOURS)[thing, axis] * light[..., None] + grain).clip(0, 255).astype(np.uint8)


def example_input(shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """A batch of different pictures for an input of bytes, and otherwise numbers of an ordinary size."""
    if dtype == "uint8":
        return np.stack([room_picture((shape[1], shape[2]), view) for view in range(shape[0])])
    return np.random.RandomState(0).uniform(0.2, 1, shape).astype(dtype)
