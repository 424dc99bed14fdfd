"""VisDrone DET: one file per image, with `left,top,width,height,score,category,truncation,occlusion`."""

from detslice.model.paths import Location
from detslice.model.reading import Options, Reading
from detslice.read import conform, lines
from detslice.read.source import Source, is_number

CLASSES = (
    *("pedestrian", "people", "bicycle", "car", "van", "truck"),
    *("tricycle", "awning-tricycle", "bus", "motor", "others"),
)
IGNORED_REGION = "0"


def recognises(source: Source, options: Options) -> bool:
    def fits(words: list[str]) -> bool:
        return len(words) == 8 and all(map(is_number, words)) and not all(is_number(w, 0, 1) for w in words[1:4])

    return source.mostly(fits)


def files(source: Source, options: Options) -> list[Location]:
    return source.text_files


def read(source: Source, options: Options) -> Reading:
    rows = lines.boxes_in(source.text_files)
    lines.require(rows, lines.COUNT == 8, "8: left, top, width, height, score, category, truncation, occlusion")
    is_labels, label = options.side == "targets", lines.whole(lines.word(5))
    frame = rows.select(
        "file",
        "row",
        *lines.box_at(0),
        image="stem",
        score=lines.word(4),
        ignore=lines.number(lines.word(4)) == 0,
        label=label.replace(IGNORED_REGION, "ignored region") if is_labels else label,
        truncated=lines.number(lines.word(6)) > 0,
        occlusion=lines.word(7),
    )
    table = conform.boxes(frame, str(source), options, "xywh")
    return Reading(
        "visdrone",
        str(source),
        lambda: [table],
        options.layout("xywh"),
        images=conform.images_named_after(source.text_files, str(source)),
        classes=conform.indexed_classes(CLASSES, str(source), first=1),
        lists_every_image=True,
        lists_every_class=True,
        row_name="line",
        every_class=["ignored region"],
    )
