"""The photo's labelling as an indexed PNG."""

from pathlib import Path

from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.formats.masks import save_png
from embr_engine.formats.voc import PALETTE
from embr_engine.project.document import Document
from embr_engine.project.scenes import instances_of, label_map_of
from embr_engine.tasks.scenes.scorer import MAX_CLASSES
from embr_gui.modes.scenes.models import SceneModel


def write_label_map(
    model: SceneModel, known: list[str], path: Path, photo: Path, document: Document
) -> str:
    """The model's classes are numbered as by ``embr paste``, and the folder's others follow."""
    if any(item.state == "pending" and item.kind != "pose" for item in document.objects):
        raise EmbrError("This photo has no finished labelling to save.")
    shown = [item.label for item in instances_of(document) if item.mask]
    classes = list(dict.fromkeys([*model.classes(), *known, *shown]))
    numbers = {name: classes.index(name) + 1 for name in sorted(set(shown), key=classes.index)}
    if max(numbers.values(), default=0) > MAX_CLASSES:
        raise EmbrError(f"{len(classes)} classes are past a label map’s limit of {MAX_CLASSES}.")
    picture = Image.fromarray(label_map_of(document, classes))
    picture.putpalette(PALETTE.tobytes())
    save_png(path, picture)
    meanings = [f"{number} {name}" for name, number in numbers.items()]
    return f"Its values: {', '.join(['0 background', *meanings])}."
