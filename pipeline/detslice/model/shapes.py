"""The kinds of shape that can be scored, and the words for them."""

import re
from typing import Literal, NamedTuple

Shape = Literal["box", "mask", "oriented", "keypoints"]
BOX: Shape = "box"
MASK: Shape = "mask"
ORIENTED: Shape = "oriented"
KEYPOINTS: Shape = "keypoints"

# Clockwise is as seen on the screen, where y points down.
Angles = Literal["radians", "degrees", "radians-anticlockwise", "degrees-anticlockwise"]

ANGLE = "angle"  # the attribute that every set of oriented boxes has
# In degrees. The range starts below 0 so that level and upright boxes each lie in the middle of a bin.
LEAST_ANGLE, ANGLE_BINS = -15.0, [15.0, 45.0, 75.0, 105.0, 135.0]


class Words(NamedTuple):
    one: str
    many: str
    similarity: str = "IoU"

    def fitted(self, text: str) -> str:
        """A sentence of ours about boxes and their IoU, with these words. Never give it a user's text."""
        about_these = re.sub(r"\bbox\b", self.one, text)
        return re.sub(r"\bboxes\b", self.many, about_these).replace("IoU", self.similarity)

    def each_fitted(self, phrases: dict[str, str]) -> dict[str, str]:
        return {key: self.fitted(phrase) for key, phrase in phrases.items()}


WORDS: dict[Shape, Words] = {
    BOX: Words("box", "boxes"),
    MASK: Words("mask", "masks"),
    ORIENTED: Words("box", "oriented boxes"),
    KEYPOINTS: Words("pose", "keypoints", "OKS"),
}
