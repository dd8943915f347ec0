"""A folder of 40×30 photos that labels go into and come out of."""

import json

import numpy as np
import tifffile
from PIL import Image

from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.objects import MaskObject
from embr_engine.project.store import Store


def blocks(*values, dtype=np.uint8, palette=None):
    """A map with an 8×8 square of each value, from left to right."""
    samples = np.zeros((30, 40, *np.shape(values[0])), dtype)
    for place, value in enumerate(values):
        samples[8:16, 8 * place : 8 * place + 8] = value
    if palette is None:
        return samples
    picture = Image.fromarray(samples)
    picture.putpalette(bytes(palette))
    return picture


def square(left, top, side=4):
    return PixelMask.from_array(np.ones((side, side), bool), left, top)


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray) and name.endswith(".tif"):
            tifffile.imwrite(path, content)
        elif isinstance(content, np.ndarray | Image.Image):
            (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path)
        else:
            content = json.dumps(content) if isinstance(content, dict | list) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)


class Trip:
    def __init__(self, root, *photos):
        self.root, self.folder, self.out = root, root / "photos", root / "out"
        self.source = root / "deep" / "down" / "source"
        self.key = (photos := photos or ("a.jpg",))[0]
        write(self.folder, dict.fromkeys(photos, np.full((30, 40, 3), 90, np.uint8)))

    def bring(self, files, below="", **options):
        write(self.source, files)
        return import_annotations(Store(self.folder), self.source / below, **options)

    def export(self, name):
        report = export_annotations(Store(self.folder), name, self.out)
        assert not report.problems
        return report

    def document(self, key=None):
        return Store(self.folder).open(key or self.key).document

    def found(self, key=None):
        """Each object's class, and its area or its first part."""
        return [
            (item.label, item.mask.area if item.kind == "mask" else item.parts[0])
            for item in self.document(key).objects
        ]

    def change(self, edit, key=None):
        file = Store(self.folder).open(key or self.key)
        file.save(edit(file.document))

    def edit(self, number, key=None, **changes):
        self.change(lambda d: d.with_object(d.find(number).model_copy(update=changes)), key)

    def add(self, label, mask, key=None, **fields):
        fields |= {"label": label, "colour": "#102030", "mask": mask, "state": "fixed"}
        self.change(lambda d: d.with_object(MaskObject(id=d.next_id(), **fields)), key)

    def text(self, name):
        return (self.out / name).read_text(encoding="utf-8")

    def json(self, name):
        return json.loads(self.text(name))

    def pixels(self, name):
        path = self.out / name
        return tifffile.imread(path) if name.endswith(".tif") else np.asarray(Image.open(path))
