"""Whatever is done to a file, it is read or refused in words, and what was read can be exported."""

import copy
import io
import json
import re
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.folder.exporting import export_annotations
from embr_engine.project.store import Store
from tests.engine.formats import samples
from tests.engine.formats.round_trips import Trip, blocks

EXAMPLES = 15
ODD_VALUES = [None, "", "\ud800", -1, 0, 1e308, 10**30, float("nan"), True, [], {}, [[]], [1], "1"]
ODD_TEXTS = ["", "-1", "0", "1e308", "9" * 30, "nan", "x", "1.5", "\n", ":", '"', "²"]


def encoded(picture, kind):
    file = io.BytesIO()
    tifffile.imwrite(file, picture) if kind == "TIFF" else Image.fromarray(picture).save(file, kind)
    return file.getvalue()


COLOURS = blocks((250, 50, 83), (61, 245, 61))
TABLE = "file,id,class\na.png,300,cell\n"
# The file to damage comes first.
SETS = {
    "voc-xml": {"a.xml": samples.VOC_XML},
    "voc": {"labelmap.txt": samples.LABELMAP, "a.png": COLOURS},
    "voc 2": {"SegmentationClass/a.png": encoded(COLOURS, "PNG")},
    "voc 3": {"_classes.csv": "value,class\n1,a\n2,b\n", "a.png": blocks(1, 2)},
    "binary-png": {"a.jpg": encoded(blocks(255), "JPEG")},
    "instance-tiff": {"a.tif": encoded(blocks(1, 300, dtype=np.int32), "TIFF")},
    "instance-png": {"instance-classes.csv": TABLE, "a.png": blocks(300, dtype=np.uint16)},
    "coco-panoptic": samples.panoptic(),
    "isat": samples.isat(),
    "isat 2": dict(reversed(samples.isat().items())),
    "label-studio": {"a.json": samples.label_studio()},
    "label-studio-min": {"a.json": samples.label_studio()},
    "davis": {"Annotations/photos/00000.png": encoded(blocks(1, 2), "PNG")},
    "mot": {"gt.txt": samples.MOT_TRUTH},
}


def places_in(value):
    children = enumerate(value[:9]) if isinstance(value, list) else ()
    for key, child in value.items() if isinstance(value, dict) else children:
        yield value, key
        yield from places_in(child)


def damaged(content, random):
    if isinstance(content, dict | list) and random.random() < 0.9:
        owner, key = random.choice(list(places_in(content := copy.deepcopy(content))))
        owner[key] = random.choice(ODD_VALUES)
        if random.random() < 0.2:
            del owner[key]
        return content
    if isinstance(content, str) and random.random() < 0.8:
        word = random.choice(list(re.finditer(r"[\w.]+", content)))
        return content[: word.start()] + random.choice(ODD_TEXTS) + content[word.end() :]
    content = json.dumps(content) if isinstance(content, dict | list) else content
    data = content.encode() if isinstance(content, str) else content
    place = random.randrange(len(data))
    return data[:place] + random.choice([b"", random.randbytes(1) + data[place + 1 :]])


@pytest.mark.parametrize("name", SETS)
@settings(max_examples=EXAMPLES, deadline=None, derandomize=True, database=None)
@given(random=st.randoms(use_true_random=True))
def test_damage_never_ends_in_a_traceback(tmp_path_factory, name, random):
    trip, files = Trip(tmp_path_factory.mktemp("damage"), "a.jpg", "00000.jpg"), SETS[name]
    first = next(iter(files))
    report = None
    with suppress(EmbrError):
        report = trip.bring(files | {first: damaged(files[first], random)})
    if report and report.photos:
        exported = export_annotations(Store(trip.folder), name.split()[0], trip.out)
        assert exported.objects == report.objects or exported.problems
    elif report:
        assert report.problems
