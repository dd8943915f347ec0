import pytest
from PIL import Image

from embr_engine.folder.exporting import export_annotations
from embr_engine.project.store import Store


@pytest.mark.parametrize("is_labelled", [False, True])
def test_import_and_export_name_each_damaged_photo_once(tmp_path, bring, is_labelled):
    (folder := tmp_path / "photos").mkdir()
    for name in ("a.png", "c.jpg"):
        Image.new("RGB", (9, 9)).save(folder / name)
    masks = {name: Image.new("L", (9, 9), 255) for name in ("a.png", "c.png")[: 1 + is_labelled]}
    bring(folder, masks)
    for name in ("b.heic", "c.jpg"):
        (folder / name).write_text("x")
    for report in bring(folder, {}), export_annotations(Store(folder), "coco", tmp_path / "out"):
        said = "\n".join([*report.lines(), *report.problems])
        assert said.count("b.heic is damaged") == said.count("c.jpg is damaged") == 1
        assert len(report.problems) == is_labelled
