"""Which model a folder opens with, in every mode."""

import json
import shutil

import pytest
from PySide6.QtCore import QSettings

from embr_engine.tasks.masks.model import LearnedModel, save_scribble_model
from embr_engine.tasks.poses.model_file import SHIPPED_MODEL
from embr_engine.tasks.scenes.scorer_file import SHIPPED_SCORER


def model_file(kind, folder):
    if kind != "mask":
        shipped = SHIPPED_MODEL if kind == "pose" else SHIPPED_SCORER
        return folder / shutil.copy(shipped, folder / "mine.npz")
    save_scribble_model(folder / "mine.json", LearnedModel(learned_on="classic", superpixels=90))
    return folder / "mine.json"


@pytest.mark.parametrize(
    ("kind", "setting", "word"),
    [
        ("mask", "scribble-models", "mask"),
        ("pose", "modes", "pose"),
        ("scene", "paste-models", "file"),
    ],
)
def test_a_file_that_an_older_version_remembered_is_used_until_another_is_chosen(
    launch, folder, tmp_path, kind, setting, word
):
    file = model_file(kind, tmp_path)
    settings = QSettings(str(tmp_path / "settings.ini"), QSettings.Format.IniFormat)
    settings.setValue(setting, json.dumps({str(folder): (word, str(file))}))
    settings.sync()
    for _ in range(2):  # the first window writes the settings in today's form
        user = launch(folder, "mask")
        user.wait_until(lambda user=user: user.editor.settings[kind].model.path == file, 60)
    user.editor.set_model(user.editor.settings[kind].task.default_model)
    assert launch(folder, "mask").editor.settings[kind].model.path is None


def test_a_folders_model_does_not_follow_to_the_next_folder(user, folder, tmp_path, answer):
    answer("ask_file", file := model_file("mask", tmp_path))
    user.menu("Load a scribble model…")
    user.settle()
    assert user.editor.model.path == file
    user.open(folder / "sub")
    assert user.editor.model == user.editor.task.default_model
    user.open(folder)
    user.wait_until(lambda: user.editor.model.path == file, 60)
