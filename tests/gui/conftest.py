import gc
import itertools
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtWidgets import QPushButton
from skimage import data

from benchmarks.window.driver import RIGHT, Driver
from embr_engine.project.store import Store
from embr_engine.tasks.masks.task import MaskTask
from embr_engine.tasks.samples import pose_sample
from embr_gui.widgets import dialogs
from embr_gui.window import prompts

_LAUNCHES = itertools.count(1)


class User(Driver):
    """On the cup of scikit-image's "coffee" at 180×120."""

    def see_photo(self):
        """A photo takes no stroke until it shows, and until then the view is the last one's."""
        self.wait_until(lambda: self.canvas.pyramid or self.editor.session is None)

    def at(self, point):
        self.see_photo()
        return super().at(point)

    def handle(self, joint):
        self.see_photo()
        return super().handle(joint)

    def mark_cup(self):
        self.draw((66, 27), (86, 42), (108, 30), (90, 72))

    def mark_table(self):
        self.draw((10, 100), (9, 12), (54, 3), (165, 12), (167, 105), button=RIGHT)

    def scribble(self):
        self.mark_cup()
        self.mark_table()
        self.settle()

    @property
    def mask(self):
        return self.editor.item.mask.to_array(self.editor.document.shape)

    @property
    def notices(self):
        return " ".join(self.window.notices.texts)

    @property
    def cards(self):
        return self.panels.gallery.cards.rows

    def refined(self, card):
        return self.gallery.search_result.problem.refine(self.gallery.labelling(card))

    def rival_row(self):
        """The first card whose refined mask is not the pick's."""
        pick = self.refined(self.gallery.pick)
        cards = enumerate(self.cards)
        return next(row for row, card in cards if (self.refined(card.labelling) != pick).any())

    def on_disk(self, key=None):
        return Store(self.app.workspace.folder).open(key or self.app.navigator.key).document

    def menu(self, text):
        """Click an item of a menu."""
        bar = self.window.menuBar()
        menus = [entry.menu() for entry in bar.actions()]
        menus += [item.menu() for menu in menus for item in menu.actions() if item.menu()]
        (action,) = [item for menu in menus for item in menu.actions() if item.text() == text]
        assert action.isEnabled()
        action.trigger()

    def checked(self, name):
        """The item in use in one of the Research menu's lists."""
        actions = getattr(self.window.research.methods, name).actions()
        return next(action.text() for action in actions if action.isChecked())

    def take_offer(self, text):
        buttons = [each for each in self.window.findChildren(QPushButton) if each.text() == text]
        if not any(each.isVisible() for each in buttons):
            self.window.notices.bring_back()  # on a slow machine, it has had time to make way
        (button,) = [each for each in buttons if each.isVisible()]
        self.paint()
        self.click(self.within(button))
        self.settle()

    def pixel(self, point):
        """The colour on screen over this point of the photo."""
        self.see_photo()
        place = self.canvas.view.to_screen(*point) * self.canvas.view.ratio
        return self.canvas.grab().toImage().pixelColor(place.toPoint()).getRgb()[:3]


@pytest.fixture(scope="session")
def picture():
    return Image.fromarray(data.coffee()).resize((180, 120), Image.Resampling.LANCZOS)


@pytest.fixture
def folder(tmp_path, picture):
    photos = tmp_path / "photos"
    (photos / "sub").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "b.png", "sub/c.png"):
        picture.save(photos / name)
    return photos


@pytest.fixture
def launch(qtbot, tmp_path, monkeypatch):
    """Opens windows that share private settings, and checks that they leave no thread behind."""
    monkeypatch.setattr("platformdirs.user_config_path", lambda *_, **__: tmp_path / "config")
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: tmp_path / "data")
    users = []

    def start(path, kind=""):
        users.append(user := User(tmp_path / "settings.ini"))
        user.open(path, kind)
        return user

    yield start
    monkeypatch.setattr(dialogs, "confirm_losing_work", lambda *_: True)
    for user in users:
        user.close()
    if next(_LAUNCHES) % 15 == 0:  # a window freezes all that exists, earlier windows included
        gc.unfreeze()
        gc.collect()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("embr-")]


@pytest.fixture
def user(launch, folder):
    return launch(folder)


@pytest.fixture
def people(tmp_path):
    """Two walkers side by side, at 330×250, in three photos."""
    photos = tmp_path / "people"
    photos.mkdir()
    for name in ("a.png", "b.png", "c.png"):
        Image.open(pose_sample().path).reduce(2).save(photos / name)
    return photos


@pytest.fixture
def answer(monkeypatch):
    """Sets what a dialog will return."""

    def set_answer(dialog, value):
        module = dialogs if hasattr(dialogs, dialog) else prompts
        monkeypatch.setattr(module, dialog, lambda *_, **__: value)

    return set_answer


class Gate:
    """Holds the worker inside a function until the test lets it through."""

    def __init__(self, function):
        self.function, self.reached, self.opened = function, threading.Event(), threading.Event()

    def __call__(self, *arguments):
        self.reached.set()
        assert self.opened.wait(30)
        return self.function(*arguments)


@pytest.fixture
def hold(launch, monkeypatch):
    gates = []

    def install(name, task=MaskTask):
        gates.append(gate := Gate(getattr(task, name)))
        monkeypatch.setattr(task, name, lambda *arguments: gate(*arguments))
        return gate

    yield install
    for gate in gates:
        gate.opened.set()


@pytest.fixture
def disc():
    rows, columns = np.ogrid[:120, :180]
    return (rows - 45) ** 2 + (columns - 88) ** 2 < 30**2
