"""Generated textures. Each is a square of sRGB from 0 to 1, and all but the pictures repeat without a seam."""

import colorsys
import string

import cv2
import numpy as np
from numpy.random import Generator

SIDE = 512


def colour(rng: Generator, saturation: float = 0.6, darkest: float = 0.12) -> np.ndarray:
    """Mostly muted and warm, as interiors are."""
    hue = rng.normal(0.09, 0.04) % 1 if rng.random() < 0.5 else rng.random()
    return np.array(colorsys.hsv_to_rgb(hue, saturation * rng.random() ** 1.5, rng.uniform(darkest, 0.95)), np.float32)


def noise(rng: Generator, rows: int, columns: int | None = None, octaves: int = 1) -> np.ndarray:
    """SIDE x SIDE x 1, about zero, with that many blobs down and across. Both must be powers of two."""
    total = np.zeros((SIDE, SIDE), np.float32)
    for octave in range(octaves):
        down, across = (min(count << octave, SIDE) for count in (rows, columns or rows))
        cells = np.pad(rng.standard_normal((down, across), np.float32), 2, "wrap")
        fine = cv2.resize(cells, None, fx=SIDE // across, fy=SIDE // down, interpolation=cv2.INTER_CUBIC)
        total += 0.7**octave * fine[2 * SIDE // down :, 2 * SIDE // across :][:SIDE, :SIDE]
    return total[..., None]


def _laid(rng: Generator, fill: np.ndarray, rows: int, columns: int, stagger: float, joint: float) -> np.ndarray:
    """`fill`, cut into pieces that each have their own shade, with joints between them."""
    down, across = np.mgrid[:SIDE, :SIDE] / SIDE
    row = (down * rows).astype(int)
    along = (across * columns + (row * stagger)) % columns
    shades = 1 + rng.uniform(0.01, 0.13) * rng.standard_normal((rows, columns))
    if rows == columns and rng.random() < 0.12:
        shades *= np.where(np.indices(shades.shape).sum(0) % 2, rng.uniform(0.2, 0.8), 1)
    shifted = fill[np.arange(SIDE)[:, None], (np.arange(SIDE) + row * 149) % SIDE]
    joints = ((down * rows % 1) * SIDE / rows < joint) | ((along % 1) * SIDE / columns < joint)
    grout = fill.mean((0, 1)) * rng.uniform(0.3, 0.85) if rng.random() < 0.75 else np.full(3, rng.uniform(0.6, 0.9))
    return np.where(joints[..., None], grout, shifted * shades[row, along.astype(int), None])


def wood(rng: Generator) -> np.ndarray:
    tone = colorsys.hsv_to_rgb(rng.uniform(0.045, 0.11), rng.uniform(0.15, 0.7), rng.uniform(0.25, 0.88))
    rings = np.sin(rng.uniform(3, 9) * noise(rng, 8, 1, 2))
    return np.array(tone) * (1 + rng.uniform(0.02, 0.08) * (rings + noise(rng, 64, 4, 4)))


def planks(rng: Generator) -> np.ndarray:
    return _laid(rng, wood(rng), int(rng.choice([6, 8, 12, 16])), int(rng.integers(1, 4)), 0.37, rng.uniform(0, 2))


def speckles(rng: Generator) -> np.ndarray:
    """Granite, terrazzo and linoleum."""
    texture = colour(rng, 0.4, 0.2) * (1 + 0.03 * noise(rng, 64, octaves=3))
    for _ in range(rng.integers(1, 4)):
        chips = noise(rng, int(rng.choice([64, 128, 256])), octaves=2) > rng.uniform(0.6, 2)
        texture = texture + chips * rng.uniform(0.2, 0.9) * (colour(rng, 0.3) - texture)
    return texture


def stone(rng: Generator) -> np.ndarray:
    """Concrete, plaster and marble."""
    veins = np.exp(-np.abs(noise(rng, 4, octaves=5)) * 7) * rng.uniform(-0.4, 0.1) * (rng.random() < 0.35)
    return colour(rng, 0.3, 0.3) * (1 + veins + rng.uniform(0.005, 0.05) * noise(rng, 8, octaves=7))


def cloth(rng: Generator) -> np.ndarray:
    """Carpet and upholstery."""
    weave = noise(rng, 256, int(rng.choice([16, 128, 256])), 2) + 0.25 * noise(rng, 8, octaves=4)
    return colour(rng, 0.7) * (1 + rng.uniform(0.03, 0.16) * weave)


def tiles(rng: Generator) -> np.ndarray:
    count, fill = int(rng.choice([2, 4, 4, 6, 8])), (stone, stone, speckles, cloth)[rng.integers(4)](rng)
    return _laid(rng, fill, count, count, 0, rng.uniform(0.5, 4))


def bricks(rng: Generator) -> np.ndarray:
    return _laid(rng, stone(rng), int(rng.choice([8, 12, 16])), int(rng.integers(3, 6)), 0.5, rng.uniform(1, 5))


def ornament(rng: Generator) -> np.ndarray:
    """Stripes, checks and mirrored motifs, as on wallpaper, rugs and bedding."""
    count = int(rng.choice([2, 4, 8]))
    motif = cv2.resize(picture(rng).astype(np.float32), (SIDE // count // 2,) * 2, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        stripes = np.broadcast_to(motif[len(motif) // 2], motif.shape)
        motif = (stripes + stripes.transpose(1, 0, 2)) / 2 if rng.random() < 0.4 else stripes
    repeated, ground = np.pad(motif, [(0, SIDE - len(motif))] * 2 + [(0, 0)], "symmetric"), cloth(rng)
    return ground + rng.uniform(0.15, 0.8) * (repeated - ground)


def _lettering(rng: Generator, canvas: np.ndarray, lines: int) -> np.ndarray:
    left, top, size, ink = rng.integers(20, 200), rng.integers(60, 300), rng.uniform(0.6, 2.4), colour(rng, 1, 0) * 140
    for line in range(lines):
        text = "".join(rng.choice(list(string.ascii_letters + " " * 9), rng.integers(5, 22)))
        place = (int(left), int(top + 34 * size * line))
        cv2.putText(canvas, text, place, int(rng.integers(5)), size, ink.tolist(), 1 + int(2 * size), cv2.LINE_AA)
    return canvas / 255


def picture(rng: Generator) -> np.ndarray:
    """Overlapping shapes of every size, and often words: posters, packaging and screens."""
    inks = [(255 * colour(rng, 1)).tolist() for _ in range(rng.integers(2, 9))]
    canvas = np.full((SIDE, SIDE, 3), inks[0], np.uint8)
    for radius in sorted(8 / rng.uniform(0.04, 1, rng.integers(4, 120)), reverse=True):
        corners = rng.uniform(0, SIDE, 2) + radius * rng.standard_normal((rng.integers(3, 9), 2))
        cv2.fillConvexPoly(canvas, cv2.convexHull(corners.astype(np.int32)), inks[rng.integers(len(inks))], cv2.LINE_AA)
    return _lettering(rng, canvas, int(rng.integers(5))) * (1 + 0.04 * noise(rng, 8, octaves=5))


def writing(rng: Generator) -> np.ndarray:
    """Paper and whiteboards."""
    return _lettering(rng, np.full((SIDE, SIDE, 3), 235, np.uint8), int(rng.integers(12)))


def cardboard(rng: Generator) -> np.ndarray:
    canvas = np.full((SIDE, SIDE, 3), np.array([190, 150, 105]) * rng.uniform(0.75, 1.1), np.uint8)
    cv2.rectangle(canvas, (230, 0), (282, int(rng.choice([120, SIDE]))), (canvas[0, 0] * 1.15).tolist(), -1)
    return _lettering(rng, canvas, int(rng.integers(4))) * (1 + 0.015 * noise(rng, 8, octaves=6))


def outdoors(rng: Generator) -> np.ndarray:
    skyline = np.linspace(-4, 4, SIDE)[:, None, None] + noise(rng, 4, octaves=6) > rng.uniform(-2, 3)
    return np.where(skyline, (0.3 + 0.4 * colour(rng)) * (1 + 0.15 * noise(rng, 16, octaves=4)), [0.85, 0.92, 1.0])
