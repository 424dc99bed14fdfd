"""What labels declare of their keypoints, as the fields of a `Skeleton`. A part that makes no sense is left out."""

from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from detslice.model.skeleton import Skeleton


def declared(**parts: Any) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, part in parts.items():
        with suppress(ValidationError):
            fields |= Skeleton.model_validate({name: part}).model_dump(mode="json", exclude_defaults=True)
    return fields


def of_categories(categories: list[dict[str, Any]]) -> dict[str, Any]:
    """COCO's. One skeleton serves all classes, so that of the first counts. Its links count the joints from 1."""
    category = next((each for each in categories if each.get("keypoints")), None)
    if category is None:
        return {}
    fields = declared(names=category["keypoints"], sigmas=category.get("sigmas"), links=category.get("skeleton"))
    if "links" in fields:
        first = min(1, *(joint for link in fields["links"] for joint in link))  # some tools count from 0
        fields["links"] = [[joint - first for joint in link] for link in fields["links"]]
    return fields


def of_data_yaml(described: dict[str, Any], joints: int) -> dict[str, Any]:
    """Ultralytics', whose `kpt_names` has a list for each class."""
    names = described.get("kpt_names")
    names = next(iter(names.values()), None) if isinstance(names, dict) else names
    fields = declared(names=names, sigmas=described.get("kpt_oks_sigmas"), mirrors=described.get("flip_idx"))
    return {"names": [""] * joints} | fields
