"""The tool bar, made from the menus' actions."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.modes.switch import Modes
from embr_gui.widgets.actions import add_items
from embr_gui.widgets.controls import LabelledSlider
from embr_gui.widgets.theme import ICON_SIZE, name_icon
from embr_gui.window.menus import Menus


class ToolBar(QToolBar):
    def __init__(self, menus: Menus, modes: Modes, canvas: Canvas) -> None:
        super().__init__("Tools", movable=False)
        self.setObjectName("Tools")
        self.setIconSize(QSize(ICON_SIZE, ICON_SIZE))
        self.toggleViewAction().setVisible(False)
        for group in (list(menus.switches), menus.opening, [menus.undo, menus.redo]):
            self.addActions(group)
            self.addSeparator()
        for mode in modes.all:
            grouped = {action: group for group in mode.tool_groups for action in group}
            for action in [*mode.tool_actions, *_with_icons(mode.option_actions)]:
                if action not in grouped:
                    self.addAction(action)
                elif action is grouped[action][0]:
                    menus.of_mode(mode, [self.addWidget(_group_button(grouped[action]))])
            menus.of_mode(mode, [self.addWidget(mode.tool_options)])
        self.addSeparator()
        self.addAction(menus.overlay)
        for mode in modes.all:
            self.addActions(_with_icons(mode.view_actions))
        self._add_display_options(menus, canvas)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(spacer)
        saves = [action for mode in modes.all for action in mode.file_actions[:1]]
        self.addActions([*menus.moves, menus.flag, *saves, menus.accept])
        roles = {"tab": menus.switches, "button": saves, "primary": [menus.accept]}
        for role, actions in roles.items():
            for action in actions:
                self.widgetForAction(action).setProperty("role", role)

    def _add_display_options(self, menus: Menus, canvas: Canvas) -> None:
        opacity = LabelledSlider("Opacity", 0, 100, round(100 * canvas.opacity))
        opacity.slider.valueChanged.connect(lambda percent: canvas.set_opacity(percent / 100))
        self.addWidget(opacity)
        tones = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        tones.setMenu(menus.tones)
        tones.setToolTip(
            "Change the brightness and contrast on screen. The photo’s file stays as it is."
        )
        tones.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        name_icon(tones, "sun")
        self.addWidget(tones)
        self.addAction(menus.fit)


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
