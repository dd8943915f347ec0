"""The dialog in which a class's skeleton is drawn, taken from elsewhere, or changed."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QEvent, QObject, QRectF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QMenu,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from embr_engine.base.wording import first_few
from embr_engine.imaging.skeleton import BODY, COCO_SKELETON, HAND, Point, Skeleton
from embr_engine.project.classes import PERSON_CLASS, clean_name
from embr_engine.project.objects import PoseObject
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.modes.poses.board import BoardTool
from embr_gui.modes.poses.draft import Draft, lay_out
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import as_switch, key_name, make_action
from embr_gui.widgets.controls import column_of, row_of, text_button
from embr_gui.widgets.text import plain_label, plain_menu_text
from embr_gui.widgets.theme import Themes

TEMPLATES = {
    "COCO’s 17 joints": (PERSON_CLASS, COCO_SKELETON),
    "14-joint body": (PERSON_CLASS, BODY),
    "Hand": ("hand", HAND),
}
FILL = 0.8  # of the board, by a skeleton that is laid out or zoomed to
SIDE_WIDTH = 270


class SkeletonDialog(QDialog):
    """``stored`` is the class's skeleton, or None for a class that is yet to be named.

    ``objection`` says why a class may not have that name. ``example`` shows where the joints are.
    """

    file_wanted = Signal()

    def __init__(
        self,
        parent: QWidget,
        themes: Themes,
        photo: Pyramid,
        label: str,
        stored: Skeleton | None,
        example: PoseObject | None,
        objection: Callable[[str], str],
    ) -> None:
        super().__init__(parent)
        self.stored, self._objection = stored, objection
        self._history: list[Draft] = []
        self._taken_label = ""  # the class's name, if it came with a skeleton and was not typed
        self._typing_at: int | None = None  # the joint whose renaming is the last step of history
        self.setWindowTitle("Edit the skeleton" if stored else "New skeleton")
        self.tool, self.board = BoardTool(self._change_on_board), Canvas(themes)
        self.board.set_tool(self.tool)
        self.board.show_photo(photo)
        self.label = QLineEdit(label, placeholderText="such as mouse")
        self.label.setReadOnly(stored is not None)
        self.list, self.name = QTreeWidget(), QLineEdit()
        self.joins, self.side, self.other = QPushButton(autoDefault=False), QComboBox(), QComboBox()
        self.is_person = QCheckBox("These are people")
        self.is_person.setToolTip("Then the built-in model poses them until one is learned.")
        self.is_person.setChecked(bool(stored and stored.is_human))
        self.note = plain_label(role="muted")
        self._lay_out()
        self._connect()
        if stored:
            self._show(Draft.of(stored, self._places(stored, example), stored), 0)
        else:
            self._show(Draft(), -1)
        (self.list if stored else self.label).setFocus()

    @property
    def draft(self) -> Draft:
        return self.tool.draft

    @property
    def skeleton(self) -> Skeleton:
        skeleton = self.draft.skeleton()
        is_other = skeleton.is_human and not self.is_person.isChecked()
        return skeleton.model_copy(update={"not_human": is_other})

    def take(self, label: str, skeleton: Skeleton) -> None:
        """In place of all that was drawn. ``label`` names a class that has no name yet."""
        if not self.stored and self.label.text().strip() in ("", self._taken_label):
            self.label.setText(label)
            self._taken_label = label
        self.is_person.setChecked(skeleton.is_human)
        self.board.fit()
        self._change(Draft.of(skeleton, self._places(skeleton, None), self.stored), 0)

    def take_one_of(self, skeletons: Mapping[str, Skeleton]) -> None:
        label = self.label.text().strip()
        if label not in skeletons:
            label = next(iter(skeletons))
            if len(set(skeletons.values())) > 1:
                box = QComboBox()
                box.addItems(list(skeletons))
                parts = [plain_label("The file has a skeleton for each of these classes."), box]
                if not dialogs.ask(self, "Take a skeleton", "Take it", parts):
                    return
                label = box.currentText()
        self.take(label, skeletons[label])

    def say(self, text: str, is_fault: bool = False) -> None:
        self.note.setText(text)
        self.note.setProperty("role", "warning" if is_fault else "muted")
        self.note.style().polish(self.note)

    def accept(self) -> None:
        name = clean_name(self.label.text())
        if not self.stored and (why := self._objection(name) if name else "Name the class."):
            self.say(why, is_fault=True)
            self.label.setFocus()
        elif problem := self.draft.problem:
            self.say(problem, is_fault=True)
        else:
            super().accept()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A box with no typing to undo leaves that key to the drawing."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            is_typing = watched is self.label and self.label.isUndoAvailable()
            if event.matches(QKeySequence.StandardKey.Undo) and not is_typing:
                self.keyPressEvent(event)
                return True
        return super().eventFilter(watched, event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter ends a name, and Esc a drag. Neither is to end the drawing by accident."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                self.accept()
            elif isinstance(button := self.focusWidget(), QPushButton):
                button.click()
            else:
                self.list.setFocus()
        elif event.matches(QKeySequence.StandardKey.Undo):
            if self._history:
                self._typing_at = None
                self._show(self._history.pop(), self.tool.selected)
        elif event.key() == Qt.Key.Key_Delete:
            self._remove()
        elif event.key() != Qt.Key.Key_Escape or not (self.board.cancel_tool() or self._keeps()):
            super().keyPressEvent(event)

    def _keeps(self) -> bool:
        parts: list[QWidget] = [plain_label("Discard what you have drawn?", "heading")]
        return bool(self._history) and not dialogs.ask(self, "Skeleton", "Discard", parts)

    def _lay_out(self) -> None:
        starts = [
            text_button(title, partial(self.take, *template), "")
            for title, template in TEMPLATES.items()
        ]
        self.label.setAccessibleName("Class")
        self.label.setFixedWidth(180)
        top = row_of(plain_label("Class", "muted"), self.label)
        top.addStretch()
        from_file = text_button("From a file…", self.file_wanted.emit, "")
        top.addLayout(row_of(plain_label("Or take", "muted"), *starts, from_file))
        advice = plain_label(self.tool.hint, "muted")
        for words in advice, self.note:
            words.setWordWrap(True)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.save = buttons.addButton("Save", QDialogButtonBox.ButtonRole.AcceptRole)
        self.save.setToolTip(key_name("Ctrl+Return").replace("Return", "Enter"))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        drawing = column_of(self.board, advice, stretch=self.board)
        middle = row_of(drawing, self._make_side(), spacing=14, stretch=drawing)
        end = row_of(self.note, buttons, stretch=self.note)
        margins = 16, 14, 16, 14
        self.setLayout(column_of(top, middle, end, margins=margins, spacing=10, stretch=middle))
        self.save.setDefault(True)
        self.resize(1000, 640)

    def _make_side(self) -> QWidget:
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setAccessibleName("Joints")
        self.list.setHeaderLabels(["Joint, in the order of placing", "Side"])
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.list.setColumnWidth(1, 50)
        self.joins.setMenu(QMenu(self.joins))
        self.side.addItems(["Left of", "Right of"])
        self.other.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self._form, form = QWidget(), QFormLayout()
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Name", self.name)
        form.addRow("Joined to", self.joins)
        form.addRow(self.side, self.other)
        self._form.setLayout(form)
        self.side.setAccessibleName("Side")
        self.other.setAccessibleName("Counterpart")
        moves = (("Up", partial(self._move, -1)), ("Down", partial(self._move, 1)))
        self._of_joint = [text_button(*each) for each in (*moves, ("Remove", self._remove))]
        order = row_of(text_button("Add", self._add), *self._of_joint, spacing=0)
        side = QWidget()
        side.setFixedWidth(SIDE_WIDTH)
        side.setLayout(column_of(self.list, order, self._form, self.is_person, stretch=self.list))
        return side

    def _connect(self) -> None:
        self.list.currentItemChanged.connect(
            lambda: self._show_joint(self.list.currentIndex().row())
        )
        self.name.installEventFilter(self)
        self.label.installEventFilter(self)
        self.name.textEdited.connect(self._rename)
        self.joins.menu().aboutToShow.connect(self._list_joins)
        for box in self.side, self.other:
            box.activated.connect(self._pair)

    def _places(self, skeleton: Skeleton, example: PoseObject | None) -> Sequence[Point]:
        """On the example if it has every joint, and else spread over the photo."""
        known = example.labelled if example else {}
        if len(skeleton.joints) > 1 and all(name in known for name in skeleton.joints):
            QTimer.singleShot(0, self, self._zoom_to_joints)
            return [known[name] for name in skeleton.joints]
        width, height = self.board.view.photo_width, self.board.view.photo_height
        edge = (1 - FILL) / 2
        return lay_out(skeleton, QRectF(edge * width, edge * height, FILL * width, FILL * height))

    def _zoom_to_joints(self) -> None:
        view, middle = self.board.view, QRectF(self.board.rect()).center()
        xs, ys = zip(*(joint.place for joint in self.draft.joints), strict=True)
        extent = max(max(xs) - min(xs), max(ys) - min(ys), 20) * view.zoom
        if (factor := FILL**2 * min(view.width, view.height) / extent) > 1.1:
            place = view.to_screen((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2)
            self.board.zoom_by(factor, (place * factor - middle) / (factor - 1))

    def _change(self, draft: Draft, joint: int) -> None:
        if draft != self.draft:
            self._history.append(self.draft)
        self._typing_at = None
        self._show(draft, joint)

    def _change_on_board(self, draft: Draft, joint: int) -> None:
        is_new = len(draft.joints) > len(self.draft.joints)
        self._change(draft, joint)
        if is_new:
            self.name.setFocus()
            self.name.selectAll()

    def _add(self) -> None:
        """In a row along the top of the board, from where it can be dragged to its place."""
        view, count = self.board.view, len(self.draft.joints)
        area = view.visible_rect.adjusted(50, 40, -50, 0)
        row, column = divmod(count, 6)
        place = view.to_photo(area.topLeft())
        x, y = (column * area.width() / 5, row * 50 % max(area.height(), 1))
        self._change_on_board(
            self.draft.with_joint((place.x() + x / view.zoom, place.y() + y / view.zoom), False),
            count,
        )

    def _remove(self) -> None:
        joint, joints = self.tool.selected, range(len(self.draft.joints))
        self._change(self.draft.arranged([each for each in joints if each != joint]), joint)

    def _move(self, offset: int) -> None:
        joint, order = self.tool.selected, list(range(len(self.draft.joints)))
        if 0 <= joint + offset < len(order):
            order.insert(joint + offset, order.pop(joint))
            self._change(self.draft.arranged(order), joint + offset)

    def _rename(self, text: str) -> None:
        joint = self.tool.selected
        if self._typing_at != joint:
            self._history.append(self.draft)
        self._typing_at = joint
        self._show(self.draft.changed(joint, name=clean_name(text)), joint)

    def _pair(self) -> None:
        joint, other = self.tool.selected, self.other.currentData()
        is_right = other is not None and self.side.currentIndex() == 1
        self._change(self.draft.with_pair(*((other, joint) if is_right else (joint, other))), joint)

    def _list_joins(self) -> None:
        joint, menu = self.tool.selected, self.joins.menu()
        menu.clear()

        def toggle(other: int) -> None:
            self._change(self.draft.with_limb_toggled(joint, other), joint)

        for other, name in enumerate(self.draft.names):
            if other != joint:
                action = make_action(menu, plain_menu_text(name), partial(toggle, other))
                menu.addAction(as_switch(action, bool, self.draft.are_joined(joint, other)))

    def _show(self, draft: Draft, joint: int) -> None:
        self.tool.draft, joint = draft, min(max(joint, 0), len(draft.joints) - 1)
        sides = {at: side for pair in draft.pairs for at, side in zip(pair, ("left", "right"))}  # noqa: B905
        with QSignalBlocker(self.list):
            self.list.clear()
            for at, name in enumerate(draft.names):
                QTreeWidgetItem(self.list, [name, sides.get(at, "")])
            self.list.setCurrentIndex(self.list.model().index(joint, 0))
        self._show_joint(joint)
        problem = draft.problem
        self.is_person.setVisible(not problem and draft.skeleton().is_human)
        if problem and draft.joints:
            self.say(problem, is_fault=True)
        else:
            self.say(self._consequences())

    def _show_joint(self, joint: int) -> None:
        draft, self.tool.selected = self.draft, joint
        for widget in self._form, *self._of_joint:
            widget.setEnabled(joint >= 0)
        if self._typing_at != joint:  # or the cursor would jump
            self.name.setText(draft.names[joint] if joint >= 0 else "")
        joined = [name for at, name in enumerate(draft.names) if draft.are_joined(joint, at)]
        words = self.fontMetrics().elidedText(", ".join(joined), Qt.TextElideMode.ElideRight, 130)
        self.joins.setText(plain_menu_text(words) or "none")
        side, other = draft.counterpart(joint)
        self.side.setCurrentIndex(side == "right")
        self.other.clear()
        self.other.addItem("no other joint")
        for at, name in enumerate(draft.names):
            if at != joint:
                self.other.addItem(name, at)
        self.other.setCurrentIndex(0 if other is None else self.other.findData(other))
        self.board.update()

    def _consequences(self) -> str:
        if self.stored is None:
            return "The joints that you click become the first pose. The wheel zooms."
        if gone := [old for old, new in self.draft.changes(self.stored).items() if new is None]:
            return f"Every photo loses its labels of {first_few(gone)}. You can undo this."
        return "The change reaches every photo and keeps its labels. You can undo it."
