"""The menus, with every action and its key."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow, QMenu, QWidget

from embr_engine.decision.cards import DEFAULT_CARDS
from embr_gui.canvas.canvas import ZOOM_STEP, Canvas
from embr_gui.canvas.tone_menu import ToneMenu
from embr_gui.commands.all import Commands
from embr_gui.commands.opening import Opener
from embr_gui.modes.base import Mode
from embr_gui.modes.switch import Modes
from embr_gui.prelabel.all import Prelabelling
from embr_gui.state.app_state import AppState
from embr_gui.tracking.tracks import Tracks
from embr_gui.widgets.actions import (
    Availability,
    add_items,
    as_alternatives,
    as_switch,
    make_action,
    make_alternatives,
)
from embr_gui.widgets.text import plain_menu_text
from embr_gui.widgets.theme import THEME_CHOICES, Themes
from embr_gui.window import sheets
from embr_gui.window.docks import Docks
from embr_gui.window.prompts import Prompts
from embr_gui.window.shortcuts import ShortcutSheet


class RecentMenu(QMenu):
    def __init__(self, parent: QWidget, opener: Opener) -> None:
        super().__init__("Open recent", parent)
        self._opener = opener
        self.aboutToShow.connect(self._list)

    def _list(self) -> None:
        self.clear()
        for path in self._opener.recent:
            text = plain_menu_text(str(path))
            self.addAction(make_action(self, text, partial(self._opener.open, [path])))
        if self.isEmpty():
            self.addAction("Nothing yet").setEnabled(False)


class Menus(QObject):
    """Its public attributes are the actions that the tool bar shows too."""

    def __init__(
        self,
        window: QMainWindow,
        app: AppState,
        canvas: Canvas,
        modes: Modes,
        commands: Commands,
        prompts: Prompts,
        panels: Docks,
        tracks: Tracks,
        themes: Themes,
        *,
        pointing: QAction,
        prelabelling: Prelabelling,
        cues: QMenu,
        track_items: Sequence[QAction | None],
        research: QMenu,
        tours: Sequence[QAction],
    ) -> None:
        super().__init__(window)
        self._window, self._app, self._editor, self._canvas = window, app, app.editor, canvas
        self._modes, self._commands, self._prompts = modes, commands, prompts
        self._panels, self._tracks, self._prelabelling = panels, tracks, prelabelling
        self._by_mode: list[tuple[Callable[[Mode], bool], QAction]] = []
        modes.changed.connect(self._follow_mode)
        self._availability = Availability(self)
        self._need = self._availability.enable_if
        self._is_editable = lambda: self._editor.session and modes.current.is_editable
        self._add_file_menu()
        self._add_edit_menu(pointing)
        self._add_object_menu()
        self._add_candidates_menu(cues)
        self._add_review_menu()
        track = self._add_menu("&Track", *track_items).menuAction()
        self._only_in(lambda mode: mode.has_tracks, track, *filter(None, track_items))
        self._add_view_menu(themes)
        window.menuBar().addMenu(research)
        self._of_modes(lambda mode: mode.research_actions)
        self._add_menu(
            "&Help",
            *tours,
            None,
            make_action(self, "Keyboard shortcuts", self._show_shortcuts, "F1", "?"),
            make_action(self, "About EMBR", lambda: sheets.show_about(window, modes.credits)),
        )
        for signal in (
            self._modes.changed,
            self._editor.changed,
            self._editor.refused,
            self._app.listing.changed,
            self._app.workspace.classes_changed,
            self._commands.review.changed,
            self._commands.folder_edits.changed,
            self._commands.opener.opened,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _only_in(self, is_wanted: Callable[[Mode], bool], *actions: QAction) -> None:
        """An action that is not shown leaves its key free."""
        for action in actions:
            self._by_mode.append((is_wanted, action))
            action.setVisible(is_wanted(self._modes.current))

    def _follow_mode(self) -> None:
        """Hides first: a dock that held two modes' buttons for a moment would stay wider."""
        wanted = [(is_wanted(self._modes.current), action) for is_wanted, action in self._by_mode]
        for is_shown, action in sorted(wanted, key=lambda pair: pair[0]):
            action.setVisible(is_shown)

    def of_mode(self, mode: Mode, actions: Sequence[QAction]) -> Sequence[QAction]:
        self._only_in(lambda current: current is mode, *actions)
        return actions

    def _of_modes(self, actions: Callable[[Mode], Sequence[QAction]]) -> list[QAction]:
        """Every mode's, each to be shown only in its own."""
        return [each for mode in self._modes.all for each in self.of_mode(mode, actions(mode))]

    def _add_menu(self, title: str, *items: QAction | QMenu | None) -> QMenu:
        return add_items(self._window.menuBar().addMenu(title), *items)

    def _add_file_menu(self) -> None:
        window, prompts, action = self._window, self._prompts, partial(make_action, self)
        self.opening = [
            action("Open photo…", prompts.open_photo, "Ctrl+O", icon="photo"),
            action("Open folder…", prompts.open_folder, "Ctrl+U", icon="folder"),
        ]
        tip = "Writes the labels as COCO, YOLO or another format. Your work is saved already."
        self.export = action("Export annotations…", prompts.export_annotations, "Ctrl+E", tip=tip)
        self.export.setIconText("Export")
        tip = "Keeps EMBR’s own files in a folder of your choice, and not beside the photos."
        exchange = [
            action("Import annotations…", prompts.import_annotations, "Ctrl+I"),
            self.export,
            action("Keep annotations elsewhere…", prompts.choose_place, tip=tip),
        ]
        self._need(lambda: self._app.workspace.store, *exchange)
        self._add_menu(
            "&File",
            *self.opening,
            action("Open video…", prompts.open_video, "Ctrl+Shift+O"),
            RecentMenu(window, self._commands.opener),
            action("Open the sample", self._modes.open_sample),
            None,
            action("Save", self._save, "Ctrl+S"),
            *self._of_modes(lambda mode: mode.file_actions),
            None,
            action("Load classes…", prompts.load_classes),
            *exchange,
            None,
            action("Quit", window.close, "Ctrl+Q"),
        )

    def _add_edit_menu(self, pointing: QAction) -> None:
        editor, review = self._editor, self._commands.review
        action = partial(make_action, self)
        self.undo = action("Undo", self._undo, "Ctrl+Z", icon="undo")
        self.redo = action("Redo", self._redo, "Ctrl+Shift+Z", "Ctrl+Y", icon="redo")
        for each in (self.undo, self.redo):
            each.setIconText(each.text())  # the menu's text goes on to name the edit
        in_folder = self._commands.folder_edits
        self._need(
            lambda: (
                in_folder.is_next_to_redo or (editor.session and editor.session.history.canRedo())
            ),
            self.redo,
        )
        self._undo_in_folder = action("Undo in the folder", in_folder.undo)
        self._need(lambda: in_folder.undo_text, self._undo_in_folder)
        self._need(
            lambda: (
                review.can_undo_accept
                or in_folder.is_next_to_undo
                or self._tracks.corrected_elsewhere
                or (editor.session and editor.session.history.canUndo())
            ),
            self.undo,
        )
        self._add_menu(
            "&Edit",
            self.undo,
            self.redo,
            self._undo_in_folder,
            action("Cancel the drawing", self._canvas.cancel_tool, "Esc"),
            pointing,
            None,
            *self._of_modes(lambda mode: mode.tool_actions),
            None,
            *self._of_modes(lambda mode: mode.option_actions),
        )

    def _add_object_menu(self) -> None:
        action = partial(make_action, self)
        objects = self._commands.objects
        new = action("New object", objects.add, "N", icon="plus")
        on_title = [
            action("Bring forward", partial(objects.move, 1), "Shift+W", icon="up"),
            action("Send backward", partial(objects.move, -1), "Shift+S", icon="down"),
            action("Delete object", objects.delete, "Del", "Backspace", icon="trash"),
        ]
        others = [
            action("Select the one above", partial(objects.select_neighbour, 1), "W"),
            action("Select the one below", partial(objects.select_neighbour, -1), "S"),
            action("Change colour…", self._prompts.recolour),
            action("Hide or show object", objects.toggle_hidden, "Shift+H"),
        ]
        # Never disabled: the name that is typed next would then be taken for shortcuts.
        rename = action("Rename", self._panels.begin_renaming, "C", "F2")
        select_all = action("Select all objects", objects.select_all, "Ctrl+A")
        self._need(lambda: self._is_editable() and self._editor.objects, select_all)
        self._need(self._is_editable, new)
        self._need(lambda: self._is_editable() and self._editor.item, *on_title, *others)
        shared = new, rename, select_all, *on_title, *others
        self._only_in(lambda mode: mode.object_panel is None, *shared)
        own = self._of_modes(
            lambda mode: mode.object_panel.menu_actions if mode.object_panel else ()
        )
        self._add_menu(
            "&Object",
            new,
            self._prelabelling.find,
            rename,
            select_all,
            *others,
            None,
            *on_title,
            *own,
            None,
            *self._of_modes(lambda mode: mode.selection_actions),
            *self._of_modes(lambda mode: mode.folder_actions),
            None,
            *self._panels.actions,
        )
        self._panels.objects.context_actions[:0] = [rename, *others[2:], on_title[-1]]
        for mode in self._modes.all:
            self._panels.objects.context_actions += mode.selection_actions
        dock = self._panels.docks["Objects"]
        dock.add_buttons([new, *on_title])
        for panel in filter(None, (mode.object_panel for mode in self._modes.all)):
            dock.add_buttons(panel.button_actions)

    def _add_candidates_menu(self, cues: QMenu) -> None:
        action = partial(make_action, self)
        gallery, search = self._panels.gallery, self._app.search
        tip = "Drops your choice of card, so that the answer changes with the sliders again."
        follow = action("Follow EMBR’s pick", search.follow_pick, "G", tip=tip)
        self._need(lambda: search.can_follow_pick, follow)
        numbers = QMenu("Choose a card", self._window)
        for number in range(1, DEFAULT_CARDS + 1):
            choose = partial(gallery.choose_number, number)
            numbers.addAction(action(f"Card {number}", choose, str(number)))
        self._add_menu(
            "&Candidates",
            numbers,
            action("Choose the previous", partial(gallery.step, -1), "Left"),
            action("Choose the next", partial(gallery.step, 1), "Right"),
            action("Choose the one above", lambda: gallery.step(-gallery.columns), "Up"),
            action("Choose the one below", lambda: gallery.step(gallery.columns), "Down"),
            follow,
            None,
            gallery.shows_all,
            cues,
        )

    def _add_review_menu(self) -> None:
        app, action = self._app, partial(make_action, self)
        review, step = self._commands.review, app.navigator.step
        self.moves = back, on = [
            action("Previous photo", partial(step, -1), "A", "PgUp", icon="previous"),
            action("Next photo", partial(step, 1), "D", "PgDown", icon="next"),
        ]
        tip = "Marks the photo to be looked at again."
        self.flag = action("Flag", review.toggle_flag, "F", icon="flag", tip=tip)
        self.flag.setCheckable(True)
        self.flag.setAutoRepeat(False)
        tip = "Marks the photo’s labels as final, and goes to the next photo."
        self.accept = action("Accept", self._confirm, "Enter", "Return", tip=tip)
        self.accept.setAutoRepeat(False)
        tip = "Lists the drafts and flagged photos, the riskiest first."
        queue = action("Show the review queue", review.show_queue, "Ctrl+R", tip=tip)
        self._need(lambda: app.listing.neighbour(app.navigator.key, -1), back)
        self._need(lambda: app.listing.neighbour(app.navigator.key, 1), on)
        self._need(self._is_editable, self.flag, self.accept)
        self._need(lambda: app.workspace.store, queue)
        self._add_menu(
            "&Review",
            self.accept,
            self.flag,
            *self.moves,
            None,
            queue,
            *self._of_modes(lambda mode: mode.review_actions),
            None,
            *self._prelabelling.folder_actions,
        )

    def _add_view_menu(self, themes: Themes) -> None:
        window, canvas, action = self._window, self._canvas, partial(make_action, self)
        self.fit = action("Fit the photo", canvas.fit, "Ctrl+F", icon="fit")
        overlay = action(
            "Overlay", None, "H", icon="eye", tip="Shows or hides all that is drawn over the photo."
        )
        self.overlay = as_switch(overlay, canvas.show_overlay, is_on=True)
        self.tones = ToneMenu(window, canvas)
        theme_menu, panels = QMenu("Theme", window), QMenu("Panels", window)
        titles = {title: name for name, title in THEME_CHOICES.items()}
        theme_menu.addActions(make_alternatives(self, titles, themes.choice, themes.choose))
        docks = [
            dock for dock in self._panels.docks.values() if dock is not self._panels.chart_dock
        ]
        panels.addActions([dock.toggleViewAction() for dock in docks])
        panels.addSeparator()
        panels.addAction(action("Reset the layout", self._panels.arrange))
        self.switches = as_alternatives(
            [
                action(mode.wording.title, partial(self._modes.choose, mode), f"Ctrl+{number}")
                for number, mode in enumerate(self._modes.all, 1)
            ]
        )
        for mode, switch in zip(self._modes.all, self.switches, strict=True):
            if not mode.is_editable:  # only opening a file leads to it
                self.of_mode(mode, [switch])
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
            theme_menu,
            panels,
        )

    def _refresh(self) -> None:
        session = self._editor.session
        self._availability.refresh()
        self.switches[self._modes.all.index(self._modes.current)].setChecked(True)
        self.flag.setChecked(bool(session and session.document.status == "flagged"))
        in_folder = self._commands.folder_edits
        undone, redone = in_folder.undo_text, in_folder.redo_text
        self._undo_in_folder.setText(f"Undo {undone.lower() or 'a change'} in the folder")
        if not in_folder.is_next_to_undo:
            undone = session.history.undoText() if session else ""
        if not in_folder.is_next_to_redo:
            redone = session.history.redoText() if session else ""
        self.undo.setText(f"Undo {undone.lower()}".strip())
        self.redo.setText(f"Redo {redone.lower()}".strip())

    def _save(self) -> None:
        """Annotations save themselves. With one photo open, what the user wants is a file."""
        app = self._app
        if app.workspace.is_whole_folder or app.autosave.failures or not app.editor.item:
            self._commands.recovery.save_now()
        elif actions := self._modes.current.file_actions:
            actions[0].trigger()

    def _confirm(self) -> None:
        if not self._canvas.tool.confirm():
            self._commands.review.accept_and_move_on()

    def _undo(self) -> None:
        if self._canvas.tool.take_back():
            self._canvas.update()
        elif self._commands.folder_edits.is_next_to_undo:
            self._commands.folder_edits.undo()
        elif self._commands.review.can_undo_accept:
            self._commands.review.undo_accept()
        else:
            if key := self._tracks.corrected_elsewhere:
                self._app.navigator.go_to(key)
            self._editor.travel(-1)

    def _redo(self) -> None:
        if self._commands.folder_edits.is_next_to_redo:
            self._commands.folder_edits.redo()
        else:
            self._editor.travel(1)

    def _show_shortcuts(self) -> None:
        mouse = self._modes.current.wording.mouse
        ShortcutSheet(self._window, mouse, self._panels.class_keys).show()
