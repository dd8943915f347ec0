"""The menus, with every action and its key, and the tool bar made from them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from embr_gui.canvas.canvas import ZOOM_STEP
from embr_gui.look.icons import ICON_SIZE, name_icon
from embr_gui.look.text import plain_menu_text
from embr_gui.look.theme import THEME_CHOICES
from embr_gui.modes.base import Mode
from embr_gui.panels.parts import LabelledSlider
from embr_gui.shell import sheets
from embr_gui.shell.actions import as_alternatives, as_switch, make_action, make_alternatives
from embr_gui.shell.display_options import ToneMenu

if TYPE_CHECKING:
    from embr_gui.main_window import MainWindow


class Menus(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._studio, self._canvas = window, window.studio, window.canvas
        self._modes = window.modes
        self._mode_items: list[tuple[Mode, QAction]] = []
        self._needing_photo: list[QAction] = []
        self._needing_object: list[QAction] = []
        self._needing_folder: list[QAction] = []
        self._add_file_menu()
        self._add_edit_menu()
        self._add_object_menu()
        self._add_candidates_menu()
        self._add_review_menu()
        self._add_view_menu()
        self._add_menu(
            "&Help",
            make_action(self, "Keyboard shortcuts", self._show_shortcuts, "F1", "?"),
            make_action(self, "About EMBR", self._show_about),
        )
        self._add_tool_bar()
        self._modes.changed.connect(self._show_mode)
        self._studio.editor.model_changed.connect(self._list_models)
        self._show_mode()
        for signal in (
            self._studio.editor.changed,
            self._studio.editor.refused,
            self._studio.listing.changed,
            window.commands.review.changed,
            window.commands.opener.opened,
        ):
            signal.connect(self._enable)
        self._enable()

    def _add_menu(self, title: str, *items: QAction | QMenu | None) -> QMenu:
        """None stands for a separator."""
        menu = self._window.menuBar().addMenu(title)
        for item in items:
            if item is None:
                menu.addSeparator()
            else:
                menu.addAction(item.menuAction() if isinstance(item, QMenu) else item)
        return menu

    def _of_modes(self, actions: Callable[[Mode], Iterable[QAction]]) -> list[QAction]:
        """Every mode's, each to be shown, and to have its key, only in its own mode."""
        items = [(mode, action) for mode in self._modes.all for action in actions(mode)]
        self._mode_items += items
        return [action for _, action in items]

    def _add_file_menu(self) -> None:
        window, requests, action = self._window, self._window.requests, partial(make_action, self)
        self._open = [
            action("Open photo…", requests.open_photo, "Ctrl+O", icon="photo"),
            action("Open folder…", requests.open_folder, "Ctrl+U", icon="folder"),
        ]
        self._recent = QMenu("Open recent", window)
        self._recent.aboutToShow.connect(self._list_recent)
        exchange = [
            action("Import annotations…", requests.import_annotations, "Ctrl+I"),
            action("Export annotations…", requests.export_annotations, "Ctrl+E"),
            action("Keep annotations elsewhere…", requests.choose_place),
        ]
        self._needing_folder += exchange
        self._add_menu(
            "&File",
            *self._open,
            self._recent,
            action("Open the sample", self._modes.open_sample),
            None,
            action("Save", self._save, "Ctrl+S"),
            *self._of_modes(lambda mode: mode.file_actions),
            None,
            action("Load classes…", requests.load_classes),
            *exchange,
            None,
            action("Quit", window.close, "Ctrl+Q"),
        )

    def _add_edit_menu(self) -> None:
        action = partial(make_action, self)
        self._undo = action("Undo", self._take_back, "Ctrl+Z", icon="undo")
        self._redo = action(
            "Redo", partial(self._studio.editor.travel, 1), "Ctrl+Shift+Z", "Ctrl+Y", icon="redo"
        )
        for each in (self._undo, self._redo):
            each.setIconText(each.text())  # the menu's text goes on to name the edit
        self._add_menu(
            "&Edit",
            self._undo,
            self._redo,
            action("Cancel the drawing", self._canvas.cancel_tool, "Esc"),
            None,
            *self._of_modes(lambda mode: mode.tool_actions),
            None,
            *self._of_modes(lambda mode: mode.option_actions),
        )

    def _add_object_menu(self) -> None:
        window, action = self._window, partial(make_action, self)
        objects = window.commands.objects
        new = action("New object", objects.add, "N", icon="plus")
        ordering = [
            action("Bring forward", partial(objects.move, 1), "Shift+W", icon="up"),
            action("Send backward", partial(objects.move, -1), "Shift+S", icon="down"),
            action("Delete object", objects.delete, "Del", icon="trash"),
        ]
        others = [
            action("Select the one above", partial(objects.select_neighbour, 1), "W"),
            action("Select the one below", partial(objects.select_neighbour, -1), "S"),
            action("Rename", window.panels.begin_renaming, "F2", "C"),
            action("Change colour…", window.requests.recolour),
            action("Hide or show object", objects.toggle_hidden, "Shift+H"),
        ]
        self._needing_photo.append(new)
        self._needing_object += [*ordering, *others]
        self._add_menu("&Object", new, *others, None, *ordering)
        window.panels.docks["Objects"].add_buttons([new, *ordering])

    def _add_candidates_menu(self) -> None:
        window, action = self._window, partial(make_action, self)
        gallery, explorer = window.panels.gallery, self._studio.explorer
        self._follow = action("Follow EMBR’s pick", explorer.follow_pick, "G")
        self._models = QMenu("Model", window)
        self._add_menu(
            "&Candidates",
            action("Choose the previous", partial(gallery.step, -1), "Left"),
            action("Choose the next", partial(gallery.step, 1), "Right"),
            action("Choose the one above", lambda: gallery.step(-gallery.columns), "Up"),
            action("Choose the one below", lambda: gallery.step(gallery.columns), "Down"),
            self._follow,
            None,
            self._models,
        )

    def _add_review_menu(self) -> None:
        window, action = self._window, partial(make_action, self)
        review, step = window.commands.review, self._studio.navigator.step
        self._previous = action("Previous photo", partial(step, -1), "A", "PgUp", icon="previous")
        self._next = action("Next photo", partial(step, 1), "D", "PgDown", icon="next")
        self._flag = action("Flag", review.toggle_flag, "F", icon="flag", tip="Look at it later.")
        self._flag.setCheckable(True)
        tip = "Fixes the labels, and moves to the next photo."
        self._accept = action("Accept", self._confirm, "Return", "Enter", tip=tip)
        self._accept.setAutoRepeat(False)
        self._undo_all = action("Undo “accept all”", review.undo_accept_below)
        in_bulk = [
            action("Show the review queue", review.show_queue, "Ctrl+R"),
            action("Accept all below a risk…", window.requests.accept_below),
        ]
        self._needing_photo += [self._flag, self._accept]
        self._needing_folder += in_bulk
        moves = self._previous, self._next
        self._add_menu(
            "&Review",
            self._accept,
            self._flag,
            *moves,
            None,
            *in_bulk,
            self._undo_all,
            *self._of_modes(lambda mode: mode.review_actions),
        )

    def _add_view_menu(self) -> None:
        window, canvas, action = self._window, self._canvas, partial(make_action, self)
        self._fit = action("Fit the photo", canvas.fit, "Ctrl+F", icon="fit")
        overlay = action(
            "Overlay", None, "H", icon="eye", tip="Shows or hides all that is drawn over the photo."
        )
        self._overlay = as_switch(overlay, canvas.show_overlay, is_on=True)
        self._tones = ToneMenu(window, canvas)
        themes, panels = QMenu("Theme", window), QMenu("Panels", window)
        titles = {title: name for name, title in THEME_CHOICES.items()}
        themes.addActions(
            make_alternatives(self, titles, window.themes.choice, window.themes.choose)
        )
        panels.addActions([dock.toggleViewAction() for dock in window.panels.docks.values()])
        panels.addSeparator()
        panels.addAction(action("Reset the layout", window.panels.arrange))
        self._switches = as_alternatives(
            [
                action(mode.wording.title, partial(self._modes.choose, mode), f"Ctrl+{number}")
                for number, mode in enumerate(self._modes.all, 1)
            ]
        )
        self._add_menu(
            "&View",
            *self._switches,
            None,
            self._fit,
            action("Actual size", canvas.show_actual_size, "Ctrl+0"),
            action("Zoom in", partial(canvas.zoom_by, ZOOM_STEP), "Ctrl++", "Ctrl+="),
            action("Zoom out", partial(canvas.zoom_by, 1 / ZOOM_STEP), "Ctrl+-"),
            None,
            self._overlay,
            *self._of_modes(lambda mode: mode.view_actions),
            self._tones,
            None,
            themes,
            panels,
        )

    def _add_tool_bar(self) -> None:
        canvas, modes = self._canvas, self._modes.all
        bar = QToolBar("Tools", movable=False)
        bar.setObjectName("Tools")
        bar.setIconSize(QSize(ICON_SIZE, ICON_SIZE))
        bar.toggleViewAction().setVisible(False)
        self._window.addToolBar(bar)
        for group in (list(self._switches), self._open, [self._undo, self._redo]):
            bar.addActions(group)
            bar.addSeparator()
        for mode in modes:
            bar.addActions([*mode.tool_actions, *_with_icons(mode.option_actions)])
            self._mode_items.append((mode, bar.addWidget(mode.tool_options)))
        bar.addSeparator()
        bar.addAction(self._overlay)
        for mode in modes:
            bar.addActions(_with_icons(mode.view_actions))
        opacity = LabelledSlider("Opacity", 0, 100, round(100 * canvas.opacity))
        opacity.slider.valueChanged.connect(lambda percent: canvas.set_opacity(percent / 100))
        bar.addWidget(opacity)
        tones = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        tones.setMenu(self._tones)
        tones.setToolTip("Brightness and contrast, on the display only")
        tones.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        name_icon(tones, "sun")
        bar.addWidget(tones)
        bar.addAction(self._fit)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(spacer)
        bar.addActions([self._previous, self._next, self._flag])
        saves = [mode.file_actions[0] for mode in modes]
        bar.addActions([*saves, self._accept])
        for actions, role in (
            (self._switches, "tab"),
            (saves, "button"),
            ([self._accept], "primary"),
        ):
            for each in actions:
                bar.widgetForAction(each).setProperty("role", role)

    def _show_mode(self) -> None:
        current = self._modes.current
        for mode, action in self._mode_items:
            action.setVisible(mode is current)
        self._switches[self._modes.all.index(current)].setChecked(True)
        self._list_models()

    def _list_models(self) -> None:
        """The mode's own, and one that was loaded from a file."""
        models, model = dict(self._modes.current.controls.models), self._studio.editor.model
        if model not in models.values():
            models[plain_menu_text(str(model))] = model
        for action in self._models.actions():
            self._models.removeAction(action)
            action.deleteLater()
        choose = self._studio.editor.set_model
        self._models.addActions(make_alternatives(self._models, models, model, choose))

    def _enable(self) -> None:
        studio, review = self._studio, self._window.commands.review
        session, key = studio.editor.session, studio.navigator.key
        for actions, is_enabled in (
            (self._needing_photo, session),
            (self._needing_object, studio.editor.item),
            (self._needing_folder, studio.workspace.store),
            ([self._redo], session and session.history.canRedo()),
            ([self._undo], review.can_undo_accept or (session and session.history.canUndo())),
            ([self._follow], studio.explorer.can_follow_pick),
            ([self._previous], studio.listing.neighbour(key, -1)),
            ([self._next], studio.listing.neighbour(key, 1)),
            ([self._undo_all], review.can_undo),
        ):
            for action in actions:
                action.setEnabled(bool(is_enabled))
        self._flag.setChecked(bool(session and session.document.status == "flagged"))
        self._undo.setText(f"Undo {session.history.undoText().lower() if session else ''}".strip())
        self._redo.setText(f"Redo {session.history.redoText().lower() if session else ''}".strip())

    def _list_recent(self) -> None:
        opener = self._window.commands.opener
        self._recent.clear()
        for path in opener.recent:
            text = plain_menu_text(str(path))
            self._recent.addAction(make_action(self._recent, text, partial(opener.open, [path])))
        if self._recent.isEmpty():
            self._recent.addAction("Nothing yet").setEnabled(False)

    def _save(self) -> None:
        """Annotations save themselves. With one photo open, what the user wants is a file."""
        studio = self._studio
        if studio.workspace.is_whole_folder or studio.autosave.failures or not studio.editor.item:
            self._window.commands.safekeeping.save_now()
        else:
            self._window.mode.file_actions[0].trigger()

    def _confirm(self) -> None:
        if not self._canvas.tool.confirm():
            self._window.commands.review.accept_and_move_on()

    def _take_back(self) -> None:
        if self._canvas.tool.take_back():
            self._canvas.update()
        elif self._window.commands.review.can_undo_accept:
            self._window.commands.review.undo_accept()
        else:
            self._studio.editor.travel(-1)

    def _show_shortcuts(self) -> None:
        sheets.show_shortcuts(
            self._window, self._window.menuBar(), self._modes.current.wording.mouse
        )

    def _show_about(self) -> None:
        sheets.show_about(self._window, " ".join(mode.demo().credit for mode in self._modes.all))


def _with_icons(actions: Iterable[QAction]) -> list[QAction]:
    return [action for action in actions if action.property("icon_name")]
