"""What keypoints stand for: the joints, how exactly each can be placed, and how they are linked."""

import re

from pydantic import BaseModel

VISIBLE_FLAG = 2  # of a label's keypoint. 1 is hidden, and 0 is not labelled.
_SIDE = re.compile(r"(?i)left|right|(?<![a-z])[lr](?![a-z])")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}


class Skeleton(BaseModel):
    """A file may declare any part of it. That of an evaluation has a name, a sigma and a mirror for every joint."""

    names: list[str] = []
    sigmas: list[float] = []
    mirrors: list[int] = []  # each joint's twin on the other side of the body, or else itself
    links: list[tuple[int, int]] = []  # the joints that pictures connect


def mirrors_by_name(names: list[str]) -> list[int]:
    """`left_eye` and `right_eye` are twins, and so are `L_Ear` and `R_Ear`."""
    positions = {name.lower(): position for position, name in enumerate(names)}
    twins = (_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name.lower()) for name in names)
    return [positions.get(twin, position) for position, twin in enumerate(twins)]


def _coco() -> Skeleton:
    paired = {
        "eye": 0.25,
        "ear": 0.35,
        "shoulder": 0.79,
        "elbow": 0.72,
        "wrist": 0.62,
        "hip": 1.07,
        "knee": 0.87,
        "ankle": 0.89,
    }
    tenfold = {"nose": 0.26} | {f"{side}_{part}": value for part, value in paired.items() for side in ("left", "right")}
    head = [(0, 1), (0, 2), (1, 3), (2, 4)]
    trunk = [(5, 6), (5, 11), (6, 12), (11, 12)]
    limbs = [(joint, joint + 2) for joint in (5, 6, 7, 8, 11, 12, 13, 14)]
    return Skeleton(
        names=list(tenfold),
        sigmas=[value / 10 for value in tenfold.values()],  # divided, as pycocotools does, to get its very numbers
        mirrors=mirrors_by_name(list(tenfold)),
        links=[*head, *trunk, *limbs],
    )


COCO_SKELETON = _coco()
