"""Write KITTI's text files."""


def line(name, corners, *, occluded=0, truncated=0, score=None):
    words = [name, truncated, occluded, -10, *corners, -1, -1, -1, -1000, -1000, -1000, -10, score]
    return " ".join(str(word) for word in words if word is not None)


def write_folder(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for stem, lines in files.items():
        (folder / f"{stem}.txt").write_text("".join(f"{text}\n" for text in lines))
    return folder
