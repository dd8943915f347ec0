import json

import pytest

from embr_engine.folder.importing import import_annotations
from embr_engine.formats.boxes import box_of
from embr_engine.formats.exchange import has_pixels, pixels_of
from embr_engine.project.store import Store


@pytest.fixture
def bring(tmp_path):
    """Writes files under ``source``, imports that folder, and returns the report."""

    def run(folder, files, **options):
        for name, content in files.items():
            path = tmp_path / "source" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if hasattr(content, "save"):
                content.save(path)
            else:
                content = json.dumps(content) if isinstance(content, dict) else content
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_annotations(Store(folder), tmp_path / "source", **options)

    return run


@pytest.fixture
def areas():
    """The label of each object stored for a photo, with its area, or its edges if it is a box."""

    def read(folder, key):
        document = Store(folder).open(key).document
        return [
            (item.label, pixels_of(item, document.shape).area if has_pixels(item) else box_of(item))
            for item in document.objects
        ]

    return read
