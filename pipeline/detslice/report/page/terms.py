"""What the page's terms mean. Each is explained where it appears."""

from detslice.model.shapes import Words

VERDICT_WORDS = {
    "regressed": "▼ worse",
    "improved": "▲ better",
    "no_change": "no clear change",
    "shifted": "shifted",
    "unproven": "unproven",
    "too_few": "too few",
}
TERMS = {
    "ap": "Average precision: the area under the precision-recall curve, averaged over the IoU thresholds 0.5 to 0.95, "
    "and over the classes. No score threshold applies to it.",
    "ap50": "Average precision at the IoU threshold 0.5 alone, which forgives loose boxes.",
    "ap75": "Average precision at the IoU threshold 0.75 alone, which asks for tight boxes.",
    "recall_at_score": "The share of the targets that a prediction finds at the score threshold, which is the "
    "operating score unless you have chosen another.",
    "recall": "The share of the targets that some prediction finds, however low it scores.",
    "precision": "The share of the predictions that find a target. Where false positives cannot belong to a slice, "
    "such as one by occlusion, the slice bears its targets' share of them.",
    "f1": "The harmonic mean of precision and recall.",
    "false_positives": "Predictions that reach the score threshold and find no target.",
    "iou": "Intersection over union: the area that a prediction and a target share, over the area that they cover. "
    "A prediction finds a target if this reaches the IoU threshold. A mean is over the targets that both models find.",
    "score": "The model's confidence. A mean is over the targets that both models find.",
    "operating": "The score threshold at which the model is taken to run in use. It is set by `score`, or for each "
    "class by `deployed`.",
    "target": "A labelled object that counts. Ignored objects and crowd regions are no targets.",
    "slice": "A part of the objects, named by class, size, occlusion and other attributes.",
    "baseline": "What this model is held against. If that is several runs, its figures are their mean, and pictures, "
    "curves and counts are those of the latest.",
    "interval": "Where the figure would lie on another test set of this kind, at the stated confidence. For a change, "
    "it holds for all slices together.",
    "floor": "A least value that you have set for one figure of one slice.",
    "weak": "A slice whose targets are missed more often than like targets elsewhere, beyond chance. A class is held "
    "against other classes of the same size, a size against other sizes of the same class, and all else against the "
    "same class at the same size.",
    "pocket": "A slice whose confident predictions are false more often than like ones elsewhere, beyond chance.",
    "mistakes": "Places where sure predictions contradict the labels: an object without a label, a wrong class, or a "
    "bad box. The model may be the one that is wrong.",
    "ap_gain": "The AP at the primary IoU threshold that fixing this type of error alone would add.",
    "curve": "The best precision at each recall, over all score thresholds. Its mean height is AP at this IoU. For "
    "several classes, it is the mean of their curves.",
    "calibration": "The mean gap between the score and the share of predictions that is correct. At 0, a score is a "
    "probability.",
    "official": "The benchmark's own figures, by its own rules, which may differ from those of the slices.",
    # Verdicts
    "regressed": "Worse than the baseline, beyond noise.",
    "improved": "Better than the baseline, beyond noise.",
    "no_change": "The change is within noise, or too small to report.",
    "shifted": "It changed beyond noise, but does not gate: the metric is not one that decides, or it only follows "
    "another.",
    "unproven": "Harm beyond the margin could not be ruled out.",
    "too_few": "There are too few targets or images to test it.",
    # Types of error
    "classification": "Right place, wrong class.",
    "localization": "Right class, but the box fits too badly: it is too large, too small or shifted.",
    "both": "Wrong class, and the box fits badly too.",
    "duplicate": "Its target was already found by a surer prediction.",
    "background": "No target is near it.",
    "missed": "No prediction came near the target, at any score.",
    # Of a joint
    "good": "The point is where the joint is labelled: its own similarity is 0.85 or more.",
    "jitter": "The point is a little off: its own similarity is from 0.5 to 0.85.",
    "left_for_right": "The point is on the joint's twin, on the other side of the body.",
    "other_object": "The point is on that joint, or on its twin, of another object, such as the next person.",
    "miss": "The point is near none of those.",
}
_SIMILARITIES = {
    "OKS": "Object keypoint similarity: how near the predicted points are to the labelled ones, for the object's size. "
    "A prediction finds a target if this reaches the OKS threshold. A mean is over the targets that both models find.",
    "boundary IoU": "The IoU of the bands just inside two masks' edges, or that of the masks if it is lower. "
    "A prediction finds a target if this reaches the threshold. A mean is over the targets that both models find.",
}


def terms_for(words: Words) -> dict[str, str]:
    """For the shape that was scored."""
    return words.each_fitted(TERMS) | {"iou": _SIMILARITIES.get(words.similarity, TERMS["iou"])}
