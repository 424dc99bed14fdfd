"""The small whole numbers that stand for words in coded rows."""

# `kind`: what a row of the labels is.
TARGET, IGNORED_OBJECT, IGNORE_REGION = 0, 1, 2

# `label` is a position in the catalog's classes. This is the label of a region such as KITTI's DontCare.
EVERY_CLASS = -1

# `occlusion` is a position in this list.
OCCLUSIONS = ("none", "partial", "heavy", "occluded", "unknown")

# `outcome`: what became of a prediction. Every outcome after IGNORED is a false positive.
OUTCOMES = ("correct", "ignored", "classification", "localization", "both", "duplicate", "background")
CORRECT, IGNORED, CLASSIFICATION, LOCALIZATION, BOTH, DUPLICATE, BACKGROUND = range(len(OUTCOMES))

# In a column of row numbers: there is no such row. Tensors have no null.
NOTHING = -1
