"""Registering a task gives it its stored objects, its command, presets, tuning and evaluation."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.decision.presets import load_preset
from embr_engine.folder.exporting import export_annotations
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.classes import ClassList
from embr_engine.project.objects import PoseObject
from embr_engine.project.review import accept, risk_explained
from embr_engine.project.store import Store
from embr_engine.tasks.answers import solve_objects
from tests import toy_task
from tests.toy_task import QUARTERS, quarters_photo

ANSWERS = [tuple(bool(number >> bit & 1) for bit in range(4)) for number in range(1, 7)]


@pytest.fixture
def task():
    with toy_task.registered() as task:
        yield task


def labelled_folder(folder):
    folder.mkdir()
    store = Store(folder)
    for number, bright in enumerate(ANSWERS):
        Image.fromarray(image := quarters_photo(bright)).save(folder / f"{number}.png")
        file = store.open(f"{number}.png")
        document = file.document.with_object(QUARTERS.new_object(1, "sky", "#0000ff", ClassList()))
        file.save(accept(solve_objects(QUARTERS.default_model, image, document, [1])))
    return folder


def test_its_objects_are_solved_stored_and_read_again(task, tmp_path):
    store = Store(labelled_folder(tmp_path / "photos"))
    (item,) = store.open("2.png").document.objects
    assert isinstance(item, toy_task.QuartersObject)
    assert (item.bright, item.state) == (ANSWERS[2], "fixed") and 0 <= item.risk < 0.1
    assert store.summary("2.png").labels == ("sky",)
    assert "agreement" in risk_explained(0.8, item.kind)


def test_without_the_task_its_documents_are_refused_and_kept(tmp_path):
    with toy_task.registered():
        folder = labelled_folder(tmp_path / "photos")
    with pytest.raises(EmbrError, match=r"kind of object.*quarters.*kept as it is"):
        Store(folder).open("0.png")


def test_reading_a_document_needs_no_import_of_the_tasks(tmp_path):
    """As if the registry's own module had the line that registers the task."""
    with toy_task.registered():
        folder = labelled_folder(tmp_path / "photos")
    script = f"""
import importlib.machinery as machinery, sys
run = machinery.SourceFileLoader.exec_module
def run_and_register(loader, module):
    run(loader, module)
    if module.__name__ == "embr_engine.tasks.registry":
        from tests.toy_task import QUARTERS
        module.register(QUARTERS)
machinery.SourceFileLoader.exec_module = run_and_register
from embr_engine.imaging.skeleton import BODY
from embr_engine.project.store import Store
assert "embr_engine.tasks.registry" not in sys.modules
assert Store({str(folder)!r}).open("0.png").document.objects[0].bright == {ANSWERS[0]}
"""
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=Path(toy_task.__file__).parents[1]
    )


def test_it_has_a_command_that_takes_the_preset_that_tuning_wrote(task, run, report_in, tmp_path):
    labelled_folder(tmp_path / "photos")
    assert "quarters" in run("--help")[1]
    status, table, _ = run("tune quarters photos -o preset.json --jobs 1")
    assert status == 0 and "agreement" in table and "100.00" in table
    assert load_preset(Path("preset.json")).task == "quarters"
    assert "for the task quarters" in run("pose photos -o out --preset preset.json")[2]

    assert run("quarters photos -o out --preset preset.json --jobs 1")[0] == 0
    report = report_in("out")
    assert report["task"] == "quarters"
    assert [tuple(entry["bright"]) for entry in report["images"]] == ANSWERS


def test_it_can_be_evaluated(task, run, report_in, tmp_path):
    labelled_folder(tmp_path / "photos")
    assert run("evaluate quarters photos -o out --lambda 0.1 --jobs 1")[0] == 0
    assert report_in("out")["settings"]["measure"] == "agreement"
    assert "MAP,100" in Path("out/table-1.csv").read_text()


def test_a_photo_with_only_its_objects_is_not_exported_as_empty(task, tmp_path):
    store, out = Store(labelled_folder(tmp_path / "photos")), tmp_path / "out"
    for format_name in ("coco", "voc", "labelme", "yolo", "coco-keypoints", "yolo-pose"):
        with pytest.raises(EmbrError, match="no format holds: 6"):
            export_annotations(store, format_name, out)
    assert not out.exists()

    file = store.open("0.png")
    pose = PoseObject.blank(2, "person", "#000000", BODY).with_pins({0: (1, 1)})
    file.save(file.document.with_object(pose.model_copy(update={"state": "fixed"})))
    report = export_annotations(store, "coco-keypoints", out)
    images = json.loads((out / "keypoints.json").read_text())["images"]
    assert [image["file_name"] for image in images] == ["0.png"]
    assert "Photos left out, as this format holds none of their objects: 5." in report.lines()
