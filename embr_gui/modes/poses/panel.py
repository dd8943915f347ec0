"""Above the cards: how to start on a skeleton, how far its labelling is, and the joints to place.

The names stand here and not on the canvas, where they would cover somebody.
"""

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QAction, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from embr_engine.folder.frames_to_label import FIRST_FRAMES
from embr_engine.project.objects import PoseObject
from embr_engine.project.summary import Summary
from embr_gui.canvas.canvas import Canvas
from embr_gui.modes.base import ModeContext
from embr_gui.modes.poses.figures import SIDE_COLOURS, from_canvas, joint_name
from embr_gui.modes.poses.live import LivePose
from embr_gui.modes.poses.placing import Placer
from embr_gui.modes.poses.skeletons import Skeletons
from embr_gui.panels.class_bar import swatch
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import column_of, row_of, text_button
from embr_gui.widgets.text import ElidedText, plain_label

ROW_HEIGHT = 24
ROWS_BY_HAND, ROWS_OVER_CARDS = 7, 2  # with more, the names scroll
MIDDLE = "#98a2b1"  # white would not show on a light panel
Names = list[tuple[int, str, str]]  # each joint with its words and colour


class JointTray(QListWidget):
    """A click chooses the joint to place next, and a drag to the photo places it."""

    chosen = Signal(int)
    dropped = Signal(object)  # where, on the screen

    def __init__(self) -> None:
        super().__init__()
        self._names: Names = []
        self._max_rows, self._is_held = 1, False
        self.setAccessibleName("Joints to place")
        self.setToolTip("Click a name and then its place, or drag it onto the photo.")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.viewport().setAutoFillBackground(False)
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setIconSize(QSize(8, 8))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.currentRowChanged.connect(self._choose_by_key)

    def show_names(self, names: Names, current: int | None, max_rows: int) -> None:
        self.blockSignals(True)
        if (names, max_rows) != (self._names, self._max_rows):
            self._names, self._max_rows = names, max_rows
            self.clear()
            for _, words, colour in names:
                item = QListWidgetItem(swatch(colour), words, self)
                width = min(self.fontMetrics().horizontalAdvance(words), 160) + 26
                item.setSizeHint(QSize(width, ROW_HEIGHT))
            self._fit()
        self.setCurrentRow(self.row_of(current))
        self.blockSignals(False)

    def row_of(self, joint: int | None) -> int:
        return next((row for row, name in enumerate(self._names) if name[0] == joint), -1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        self._is_held = index.isValid() and event.button() == Qt.MouseButton.LeftButton
        if self._is_held:
            self.chosen.emit(self._names[index.row()][0])

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._is_held:
            self.viewport().setCursor(Qt.CursorShape.CrossCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.viewport().unsetCursor()
        if self._is_held:
            self._is_held = False
            self.dropped.emit(event.globalPosition())

    def _choose_by_key(self, row: int) -> None:
        if row >= 0:
            self.chosen.emit(self._names[row][0])

    def _fit(self) -> None:
        self.doItemsLayout()
        tops = {self.visualItemRect(self.item(row)).top() for row in range(self.count())}
        self.setFixedHeight(ROW_HEIGHT * min(len(tops), self._max_rows))


class SkeletonPanel(QWidget):
    def __init__(
        self,
        context: ModeContext,
        live: LivePose,
        placer: Placer,
        skeletons: Skeletons,
        actions: tuple[QAction, QAction],
    ) -> None:
        """The actions draw a new skeleton, and edit the class's."""
        super().__init__()
        app = context.app
        self._editor, self._workspace, self._canvas = app.editor, app.workspace, context.canvas
        self._live, self._placer, self._skeletons = live, placer, skeletons
        self._counts: dict[str, tuple[int, bool]] = {}  # accepted frames, and whether any has poses
        self.title, self.advice, self.tray = ElidedText(), plain_label(role="muted"), JointTray()
        self.advice.setWordWrap(True)
        new, edit = actions
        self.new, self.edit, self.suggest = buttons = [
            text_button("Draw a skeleton…", new.trigger, ""),
            text_button("Edit…", edit.trigger),
            text_button("Suggest frames", skeletons.suggest_frames),
        ]
        tips = new.toolTip(), edit.toolTip(), "Lists the frames that differ most, to label first."
        for button, tip in zip(buttons, tips, strict=True):
            button.setToolTip(tip)
        self._top = QWidget()
        self._top.setLayout(row_of(self.title, *buttons, spacing=0, stretch=self.title))
        self._body = QFrame()  # the panel itself is shown and hidden with the mode
        self._body.setProperty("role", "tour")
        self._caption, self._names = plain_label("Drag in:", "muted"), QWidget()
        self._names.setLayout(row_of(self._caption, self.tray, stretch=self.tray))
        parts = self._top, self._names, self.advice
        self._body.setLayout(column_of(*parts, margins=(10, 5, 6, 6), spacing=4))
        self.setLayout(column_of(self._body))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.tray.chosen.connect(self._choose)
        self.tray.dropped.connect(self._drop)
        for signal in (app.editor.changed, app.search.changed, placer.changed):
            signal.connect(self._refresh)
        for signal in (app.workspace.listed, app.workspace.classes_changed):
            signal.connect(self._count_again)
        app.workspace.summary_changed.connect(self._note_status)
        self._refresh()

    def _note_status(self, key: str, earlier: Summary) -> None:
        if (self._workspace.summaries[key].status == "accepted") != (earlier.status == "accepted"):
            self._count_again()

    def _count_again(self) -> None:
        self._counts.clear()
        self._refresh()

    def _count(self, label: str) -> tuple[int, bool]:
        if label not in self._counts:
            summaries = self._workspace.summaries.values()
            is_used = any(each.poses and label in each.labels for each in summaries)
            self._counts[label] = self._skeletons.accepted_frames(label), is_used
        return self._counts[label]

    def _refresh(self) -> None:
        target, selected = self._placer.target, self._live.pose
        pose = selected or self._placer.next_pose
        if self._editor.kind != "pose" or self._live.dragged:
            return
        is_by_hand = bool(pose and not self._placer.has_model(pose))
        has_folder = pose is not None and self._workspace.store is not None
        frames, is_used = self._count(pose.label) if pose and has_folder else (0, True)
        is_unasked = bool(pose and not (is_used or self._workspace.classes.skeleton_of(pose.label)))
        if pose and is_by_hand:
            self.title.show_text(f"{pose.label}: {frames} of {FIRST_FRAMES} frames")
            learn = f"Pre-label the folder ({key_name('Ctrl+L')})"
            self.advice.setText(
                f"That is enough to learn from. {learn} labels the rest."
                if frames >= FIRST_FRAMES
                else f"Label every one on each frame. {learn} then does the rest."
            )
        else:
            self.title.show_text("Animals, hands or parts?")
        self._top.setVisible(has_folder and (is_by_hand or is_unasked))
        self.new.setVisible(not is_by_hand)
        for widget in self.edit, self.suggest, self.advice:
            widget.setVisible(has_folder and is_by_hand)
        self._caption.setVisible(not is_by_hand)
        names = _names(pose, is_by_hand) if pose and (selected or is_by_hand) else []
        is_own = target and pose and target.pose.id == pose.id
        current = target.joint if target and is_own else None
        self.tray.show_names(names, current, ROWS_BY_HAND if is_by_hand else ROWS_OVER_CARDS)
        self._names.setVisible(bool(names))
        is_empty = self._top.isHidden() and not names
        self._body.setVisible(not is_empty)

    def _choose(self, joint: int) -> None:
        if self._editor.item is None and (pose := self._placer.next_pose):
            self._placer.add(pose.points)
        self._placer.choose(joint)

    def _drop(self, place: object) -> None:
        canvas: Canvas = self._canvas
        point = canvas.mapFromGlobal(place)  # type: ignore[call-overload]
        if canvas.rect().contains(point.toPoint()):
            self._placer.place(from_canvas(canvas.view.to_photo(point)))


def _names(pose: PoseObject, is_by_hand: bool) -> Names:
    """All the joints of a pose that no model answers, and else those that have no place."""
    is_solving = pose.state == "pending" and not any(pose.points)
    if pose.hidden or pose.crowd or (is_solving and not is_by_hand):
        return []
    names = []
    for joint, (point, side) in enumerate(zip(pose.points, pose.skeleton.sides, strict=True)):
        if is_by_hand or point is None:
            is_skipped = is_by_hand and pose.visibility[joint] == "unlabelled"
            words = joint_name(pose, joint) + (" –" if is_skipped else " ✓" if point else "")
            names.append((joint, words, MIDDLE if side == "middle" else SIDE_COLOURS[side]))
    return names
