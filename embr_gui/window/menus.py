"""The menus, with every action and its key."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu

from embr_gui.canvas.canvas import ZOOM_STEP
from embr_gui.canvas.tone_menu import ToneMenu
from embr_gui.widgets.actions import as_alternatives, as_switch, make_action, make_alternatives
from embr_gui.widgets.class_dialog import DeleteClassesDialog
from embr_gui.widgets.theme import THEME_CHOICES
from embr_gui.window import sheets
from embr_gui.window.availability import Availability
from embr_gui.window.lists import ModelMenu, RecentMenu
from embr_gui.window.tool_bar import ToolBar

if TYPE_CHECKING:
    from embr_gui.window.main_window import MainWindow


class Menus(QObject):
    """Its public attributes are the actions that the tool bar shows too."""

    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window, self._app, self._canvas = window, window.app, window.canvas
        self._modes, self._editor = window.modes, window.app.editor
        self.availability = Availability(self, window.modes)
        self._need, self._of_modes = self.availability.need, self.availability.of_modes
        self._is_editable = lambda: self._editor.session and window.mode is not window.modes.listed
        self._add_file_menu()
        self._add_edit_menu()
        self._add_object_menu()
        self._add_candidates_menu()
        self._add_review_menu()
        self._add_track_menu()
        self._add_view_menu()
        self._add_menu(
            "&Help",
            make_action(self, "Keyboard shortcuts", self._show_shortcuts, "F1", "?"),
            make_action(self, "About EMBR", self._show_about),
        )
        window.addToolBar(ToolBar(self, window.modes, window.canvas))
        self.availability.show_mode()
        for signal in (
            self._modes.changed,
            self._editor.changed,
            self._editor.refused,
            self._app.listing.changed,
            self._app.workspace.classes_changed,
            window.commands.review.changed,
            window.commands.opener.opened,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _add_menu(self, title: str, *items: QAction | QMenu | None) -> QMenu:
        """None stands for a separator."""
        menu = self._window.menuBar().addMenu(title)
        for item in items:
            if item is None:
                menu.addSeparator()
            else:
                menu.addAction(item.menuAction() if isinstance(item, QMenu) else item)
        return menu

    def _add_file_menu(self) -> None:
        window, requests, action = self._window, self._window.requests, partial(make_action, self)
        self.opening = [
            action("Open photo…", requests.open_photo, "Ctrl+O", icon="photo"),
            action("Open folder…", requests.open_folder, "Ctrl+U", icon="folder"),
        ]
        exchange = [
            action("Import annotations…", requests.import_annotations, "Ctrl+I"),
            action("Export annotations…", requests.export_annotations, "Ctrl+E"),
            action("Keep annotations elsewhere…", requests.choose_place),
        ]
        self._need(lambda: self._app.workspace.store, *exchange)
        self._add_menu(
            "&File",
            *self.opening,
            action("Open video…", requests.open_video, "Ctrl+Shift+O"),
            RecentMenu(window, window.commands.opener),
            action("Open the sample", self._modes.open_sample),
            None,
            action("Save", self._save, "Ctrl+S"),
            *self._of_modes(lambda mode: [*mode.file_actions, *mode.research_actions]),
            None,
            action("Load classes…", requests.load_classes),
            *exchange,
            None,
            action("Quit", window.close, "Ctrl+Q"),
        )

    def _add_edit_menu(self) -> None:
        editor, review = self._editor, self._window.commands.review
        action = partial(make_action, self)
        self.undo = action("Undo", self._take_back, "Ctrl+Z", icon="undo")
        self.redo = action("Redo", partial(editor.travel, 1), "Ctrl+Shift+Z", "Ctrl+Y", icon="redo")
        for each in (self.undo, self.redo):
            each.setIconText(each.text())  # the menu's text goes on to name the edit
        self._need(lambda: editor.session and editor.session.history.canRedo(), self.redo)
        self._need(
            lambda: (
                review.can_undo_accept
                or self._window.tracks.mended_elsewhere
                or (editor.session and editor.session.history.canUndo())
            ),
            self.undo,
        )
        self._add_menu(
            "&Edit",
            self.undo,
            self.redo,
            action("Cancel the drawing", self._canvas.cancel_tool, "Esc"),
            self._window.key_pointer.action,
            None,
            *self._of_modes(lambda mode: mode.tool_actions),
            None,
            *self._of_modes(lambda mode: mode.option_actions),
        )

    def _add_object_menu(self) -> None:
        window, action = self._window, partial(make_action, self)
        objects = window.commands.objects
        new = action("New object", objects.add, "N", icon="plus")
        planner = [
            action("Bring forward", partial(objects.move, 1), "Shift+W", icon="up"),
            action("Send backward", partial(objects.move, -1), "Shift+S", icon="down"),
            action("Delete object", objects.delete, "Del", "Backspace", icon="trash"),
        ]
        others = [
            action("Select the one above", partial(objects.select_neighbour, 1), "W"),
            action("Select the one below", partial(objects.select_neighbour, -1), "S"),
            action("Change colour…", window.requests.recolour),
            action("Hide or show object", objects.toggle_hidden, "Shift+H"),
        ]
        # Never disabled: the name that is typed next would then be taken for shortcuts.
        rename = action("Rename", window.panels.begin_renaming, "F2", "C")
        classes = window.commands.classes
        delete_classes = action("Delete classes…", classes.count_uses)
        classes.counted.connect(self._ask_classes_to_delete)
        workspace = self._app.workspace
        self._need(lambda: workspace.store and workspace.classes.names, delete_classes)
        self._need(self._is_editable, new)
        self._need(lambda: self._is_editable() and self._editor.item, *planner, *others)
        paste, segments = self._modes.scenes, window.panels.segments
        self.availability.only_in(lambda mode: mode is not paste, new, rename, *planner, *others)
        self.availability.of_mode(paste, segments.menu_actions)
        items = new, rename, *others, None, *planner, *segments.menu_actions, None, delete_classes
        self._add_menu("&Object", *items)
        window.panels.docks["Objects"].add_buttons([new, *planner, *segments.button_actions])

    def _add_candidates_menu(self) -> None:
        window, action = self._window, partial(make_action, self)
        gallery, search = window.panels.gallery, self._app.search
        follow = action("Follow EMBR’s pick", search.follow_pick, "G")
        self._need(lambda: search.can_follow_pick, follow)
        self.candidates = self._add_menu(
            "&Candidates",
            action("Choose the previous", partial(gallery.step, -1), "Left"),
            action("Choose the next", partial(gallery.step, 1), "Right"),
            action("Choose the one above", lambda: gallery.step(-gallery.columns), "Up"),
            action("Choose the one below", lambda: gallery.step(gallery.columns), "Down"),
            follow,
            None,
            ModelMenu(window, self._editor, self._modes, window.commands.opener),
            window.cues.menu,
        )

    def _add_review_menu(self) -> None:
        window, app, action = self._window, self._app, partial(make_action, self)
        review, step = window.commands.review, app.navigator.step
        self.moves = back, on = [
            action("Previous photo", partial(step, -1), "A", "PgUp", icon="previous"),
            action("Next photo", partial(step, 1), "D", "PgDown", icon="next"),
        ]
        self.flag = action("Flag", review.toggle_flag, "F", icon="flag", tip="Look at it later.")
        self.flag.setCheckable(True)
        tip = "Fixes the labels, and moves to the next photo."
        self.accept = action("Accept", self._confirm, "Return", "Enter", tip=tip)
        self.accept.setAutoRepeat(False)
        undo_all = action("Undo “accept all”", review.undo_accept_below)
        in_bulk = [
            action("Show the review queue", review.show_queue, "Ctrl+R"),
            action("Accept all below a risk…", window.requests.accept_below),
        ]
        self._need(lambda: app.listing.neighbour(app.navigator.key, -1), back)
        self._need(lambda: app.listing.neighbour(app.navigator.key, 1), on)
        self._need(self._is_editable, self.flag, self.accept)
        self._need(lambda: app.workspace.store, *in_bulk)
        self._need(lambda: review.can_undo, undo_all)
        self._add_menu(
            "&Review",
            self.accept,
            self.flag,
            *self.moves,
            None,
            *in_bulk,
            undo_all,
            *self._of_modes(lambda mode: mode.review_actions),
        )

    def _add_track_menu(self) -> None:
        items = self._window.track_actions.menu
        menu = self._add_menu("&Track", *items)
        self.availability.of_mode(self._modes.poses, [menu.menuAction(), *filter(None, items)])

    def _add_view_menu(self) -> None:
        window, canvas, action = self._window, self._canvas, partial(make_action, self)
        self.fit = action("Fit the photo", canvas.fit, "Ctrl+F", icon="fit")
        overlay = action(
            "Overlay", None, "H", icon="eye", tip="Shows or hides all that is drawn over the photo."
        )
        self.overlay = as_switch(overlay, canvas.show_overlay, is_on=True)
        self.tones = ToneMenu(window, canvas)
        themes, panels = QMenu("Theme", window), QMenu("Panels", window)
        titles = {title: name for name, title in THEME_CHOICES.items()}
        themes.addActions(
            make_alternatives(self, titles, window.themes.choice, window.themes.choose)
        )
        panels.addActions([dock.toggleViewAction() for dock in window.panels.docks.values()])
        panels.addSeparator()
        panels.addAction(action("Reset the layout", window.panels.arrange))
        self.switches = as_alternatives(
            [
                action(mode.wording.title, partial(self._modes.choose, mode), f"Ctrl+{number}")
                for number, mode in enumerate(self._modes.all, 1)
            ]
        )
        self.availability.of_mode(self._modes.listed, self.switches[-1:])
        self._add_menu(
            "&View",
            *self.switches,
            None,
            self.fit,
            action("Actual size", canvas.show_actual_size, "Ctrl+0"),
            action("Zoom in", partial(canvas.zoom_by, ZOOM_STEP), "Ctrl++", "Ctrl+="),
            action("Zoom out", partial(canvas.zoom_by, 1 / ZOOM_STEP), "Ctrl+-"),
            None,
            self.overlay,
            *self._of_modes(lambda mode: mode.view_actions),
            self.tones,
            None,
            themes,
            panels,
        )

    def _refresh(self) -> None:
        session = self._editor.session
        self.availability.enable()
        self.switches[self._modes.all.index(self._modes.current)].setChecked(True)
        self.flag.setChecked(bool(session and session.document.status == "flagged"))
        self.undo.setText(f"Undo {session.history.undoText().lower() if session else ''}".strip())
        self.redo.setText(f"Redo {session.history.redoText().lower() if session else ''}".strip())

    def _save(self) -> None:
        """Annotations save themselves. With one photo open, what the user wants is a file."""
        app = self._app
        if app.workspace.is_whole_folder or app.autosave.failures or not app.editor.item:
            self._window.commands.recovery.save_now()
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
            if key := self._window.tracks.mended_elsewhere:
                self._app.navigator.go_to(key)
            self._editor.travel(-1)

    def _ask_classes_to_delete(self, uses: dict[str, list[str]]) -> None:
        DeleteClassesDialog(self._window, self._window.commands.classes.delete, uses).open()

    def _show_shortcuts(self) -> None:
        sheets.show_shortcuts(self._window, self._window.menuBar(), self._window.mode.wording.mouse)

    def _show_about(self) -> None:
        sheets.show_about(self._window, self._modes.credits)
