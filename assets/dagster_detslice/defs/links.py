"""From an asset or a check to the view that shows it in the viewer."""

import dagster as dg

from detslice.model import links
from detslice.model.request import Request
from detslice.model.selection import Selection

# Any other asset leads to the night's overview.
_VIEWS = {
    **dict.fromkeys(("slices", "by_class", "by_size", "by_occlusion", "by_threshold"), links.view("slices")),
    "slice_ap": links.view("slices", metric="ap", order="worst"),
    **dict.fromkeys(("errors", "confusions"), links.view("errors")),
    **dict.fromkeys(("thresholds", "calibration"), links.view("scores")),
    "summary": links.view("official"),
    "targets": links.objects(Selection(outcome="missed")),
    "predictions": links.objects(Selection(outcome="false")),
    "lost": links.objects(Selection(outcome="lost")),
    "label_mistakes": links.objects(Selection(outcome="mistakes")),
}


def to_viewer(request: Request, asset: str) -> dict[str, dg.UrlMetadataValue]:
    """As metadata. It is empty for a project that has no viewer."""
    link = request.link(_VIEWS.get(asset, ""))
    return {"viewer": dg.MetadataValue.url(link)} if link else {}
