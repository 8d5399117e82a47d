"""Clusters an ORB vocabulary from a folder of photographs, for where ORB-SLAM3's own cannot be downloaded.

Usage: python3 -m psd_perception.slam.vocabulary FOLDER FILE
"""

import argparse
import math
import sys
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from psd_perception.data.recordings.opening import open_source
from psd_perception.data.recordings.source import Capture
from psd_perception.errors import PsdError
from psd_perception.files import write_atomically

BRANCHES = 10
ROUNDS = 5
CORNERS_PER_IMAGE = 1000


def _cluster(descriptors: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """k-majority, which is k-means for strings of bits. The centres, and each descriptor's."""
    signs = np.unpackbits(descriptors, axis=1).astype(np.float32) - 0.5
    centres = signs[random.choice(len(signs), min(BRANCHES, len(signs)), replace=False)]
    for _ in range(ROUNDS):
        members = np.eye(len(centres), dtype=np.float32)[(signs @ centres.T).argmax(1)]
        centres = np.where(members.T @ signs > 0, np.float32(0.5), np.float32(-0.5))
    return np.packbits(centres > 0, axis=1), (signs @ centres.T).argmax(1)


def make_vocabulary(images: Iterable[np.ndarray], levels: int = 5) -> str:
    """A tree of up to 10^levels words, each weighted by its rarity, in DBoW2's text format."""
    detector, random = cv2.ORB_create(CORNERS_PER_IMAGE), np.random.default_rng(0)
    found = [each for image in images if (each := detector.detectAndCompute(image, None)[1]) is not None]
    if len(found) < 2:
        raise PsdError("a vocabulary needs several images with texture, and hundreds to be of use")
    descriptors, image_numbers = np.concatenate(found), np.repeat(np.arange(len(found)), list(map(len, found)))
    lines = [f"{BRANCHES} {levels} 0 0"]  # L1 scores and tf-idf weights. A node's number is that of its line

    def split(parent: int, rows: np.ndarray, level: int) -> None:
        centres, nearest = _cluster(descriptors[rows], random)
        for branch in np.unique(nearest):
            members = rows[nearest == branch]
            is_word = level == levels or len(members) == 1
            weight = math.log(len(found) / len(set(image_numbers[members]))) if is_word else 0
            lines.append(f"{parent} {is_word:d} {' '.join(map(str, centres[branch]))} {weight:.5f}")
            if not is_word:
                split(len(lines) - 1, members, level + 1)

    split(0, np.arange(len(descriptors)), 1)
    return "\n".join(lines)  # DBoW2 would read one more node from after a last newline


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Cluster an ORB vocabulary.")
    parser.add_argument("images", help="a folder of photographs of many places")
    parser.add_argument("file", type=Path, help="where to write the vocabulary")
    options = parser.parse_args()
    try:
        captures = (each for each in open_source(options.images) if isinstance(each, Capture))
        write_atomically(options.file, make_vocabulary(capture.image for capture in captures).encode())
    except (PsdError, OSError) as error:
        sys.exit(str(error))
