import pytest
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QToolButton

from embr_gui.inspector.research_menu import ResearchMenu


class Researcher:
    """A user with the inspector at hand."""

    def __init__(self, user):
        self.user = user
        self.bench: ResearchMenu = user.window.research
        self.dock = self.bench.dock

    def __getattr__(self, name):
        return getattr(self.user, name)

    def turn_to(self, name):
        if not self.dock.isVisible():
            self.press("F9")
            self.paint()
        buttons = self.dock.findChildren(QToolButton)
        self.click(self.within(next(button for button in buttons if button.text() == name)))
        self.settle()
        return self.dock.page

    def on(self, figure, point):
        return self.within(figure, QPointF(*point).toPoint())

    @property
    def grades(self):
        return self.panels.gallery.deck.grades

    def export(self, text):
        """The menu is filled as it opens."""
        (menu,) = [
            item.menu()
            for entry in self.window.menuBar().actions()
            for item in entry.menu().actions()
            if item.text() == "Export"
        ]
        menu.aboutToShow.emit()
        self.menu(text)
        self.settle()
        self.activate()


@pytest.fixture
def researcher():
    return Researcher


@pytest.fixture
def context(user):
    user.panels.steering.follow_the_paper()
    user.set_number("candidates", "12")
    user.set_number("diversity", "0.1")
    user.scribble()
    return Researcher(user)


@pytest.fixture
def poser(launch, people):
    user = launch(people, "pose")
    user.panels.steering.follow_the_paper()
    user.set_number("candidates", "8")
    user.draw((28, 28), (157, 230))
    user.settle()
    return Researcher(user)
