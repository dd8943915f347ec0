"""The tool bar, made from the menus' actions."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.modes.switch import Modes
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import add_items
from embr_gui.widgets.controls import LabelledSlider, row_of
from embr_gui.widgets.theme import ICON_SIZE, name_icon
from embr_gui.window.menus import Menus


class ToolBar(QToolBar):
    """In a narrow window, the last of ``tools`` move into a menu, and ``review`` stays whole."""

    def __init__(self, menus: Menus, modes: Modes, canvas: Canvas, workspace: Workspace) -> None:
        super().__init__("Tools", movable=False)
        self.setObjectName("Tools")
        self.toggleViewAction().setVisible(False)
        self._export, self._modes, self._workspace = menus.export, modes, workspace
        self.tools, self.review = QToolBar(), QToolBar()
        for bar in (self.tools, self.review):
            bar.setIconSize(QSize(ICON_SIZE, ICON_SIZE))
        self._add_tools(menus)
        self._add_display_options(menus, canvas)
        self.output = QToolButton()
        self.output.setProperty("role", "button")
        self.review.addActions([*menus.moves, menus.flag])
        self.review.addWidget(self.output)
        self.review.addAction(menus.accept)
        self.review.widgetForAction(menus.accept).setProperty("role", "primary")
        self.review.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        both = QWidget()
        bars = self.tools, self.review
        both.setLayout(row_of(*bars, margins=(6, 0, 6, 2), spacing=0, stretch=self.tools))
        both.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.addWidget(both)
        for signal in (modes.changed, workspace.listed):
            signal.connect(self._offer_output)
        self._offer_output()

    def _add_tools(self, menus: Menus) -> None:
        bar = self.tools
        for group in (list(menus.switches), menus.opening, [menus.undo, menus.redo]):
            bar.addActions(group)
            bar.addSeparator()
        for switch in menus.switches:
            bar.widgetForAction(switch).setProperty("role", "tab")
        for mode in self._modes.all:
            grouped = {action: group for group in mode.tool_groups for action in group}
            for action in [*mode.tool_actions, *_with_icons(mode.option_actions)]:
                if action not in grouped:
                    bar.addAction(action)
                elif action is grouped[action][0]:
                    menus.of_mode(mode, [bar.addWidget(_group_button(grouped[action]))])
            menus.of_mode(mode, [bar.addWidget(mode.tool_options)])
        bar.addSeparator()

    def _add_display_options(self, menus: Menus, canvas: Canvas) -> None:
        bar = self.tools
        bar.addAction(menus.overlay)
        for mode in self._modes.all:
            bar.addActions(_with_icons(mode.view_actions))
        opacity = LabelledSlider("Opacity", 0, 100, round(100 * canvas.opacity))
        opacity.slider.valueChanged.connect(lambda percent: canvas.set_opacity(percent / 100))
        bar.addWidget(opacity)
        tones = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        tones.setMenu(menus.tones)
        tones.setToolTip(
            "Change the brightness and contrast on screen. The photo’s file stays as it is."
        )
        tones.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        name_icon(tones, "sun")
        bar.addWidget(tones)
        bar.addAction(menus.fit)

    def _offer_output(self) -> None:
        """A folder's work ends in an export, and a single photo's in a file."""
        saves = self._modes.current.file_actions
        is_single = saves and not self._workspace.is_whole_folder
        for earlier in self.output.actions():
            self.output.removeAction(earlier)
        self.output.setDefaultAction(saves[0] if is_single else self._export)


def _group_button(actions: Sequence[QAction]) -> QToolButton:
    """It stands for the tool that was last used, and its arrow lists them all."""
    button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.MenuButtonPopup, autoRaise=True)
    button.setProperty("role", "group")
    button.setIconSize(QSize(ICON_SIZE, ICON_SIZE))
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    button.setMenu(add_items(QMenu(button), *actions))
    button.setDefaultAction(actions[0])
    for action in actions:
        action.triggered.connect(lambda _=False, action=action: button.setDefaultAction(action))
    return button


def _with_icons(actions: Iterable[QAction]) -> list[QAction]:
    return [action for action in actions if action.property("icon_name")]
