"""The folder's photos with their status, which is also the review queue."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QPoint, QRect, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QImage, QMouseEvent, QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QLineEdit,
    QMenu,
    QWidget,
)

from embr_engine.base.wording import counted
from embr_engine.imaging.image import load_thumbnail
from embr_engine.project.review import NOT_RATED, risk_explained, risk_in_words
from embr_engine.project.summary import Summary
from embr_gui.commands.all import Commands
from embr_gui.jobs.worker import Job, Worker
from embr_gui.state.app_state import AppState
from embr_gui.state.autosave import Autosave
from embr_gui.state.navigator import FILTERS, Listing, Navigator, PhotoFilter
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.actions import make_action
from embr_gui.widgets.controls import (
    PanelList,
    RowDelegate,
    Rows,
    column_of,
    draw_elided,
    drop_down,
    row_of,
)
from embr_gui.widgets.text import plain_label, plain_menu_text, plain_tooltip, sized_font
from embr_gui.widgets.theme import Themes, draw_icon

THUMBNAIL_SIDE = 112
MAX_KEPT = 400
MAX_WAITING = 60

ROW_HEIGHT = 40
THUMBNAIL = QSizeF(44, 32)
FILTER_TIP = (
    "Both queues list the drafts and the flagged photos.\n"
    "Review queue: those that an audit doubts come first, then the unrated, then the riskiest.\n"
    "Entropy queue: photos whose candidates differ most come first.\n"
    "Sample: the photos to judge, so that the rest can be accepted."
)
EMPTY_QUEUE = "No photo needs review. Choose “All photos” above to continue labelling."
NO_SUGGESTION = "Track → Suggest frames to label fills this list."
NO_SAMPLE = "There is no sample to judge. Review → Accept the rest draws one."


Place = tuple[Path, str]  # a folder and a key


class Thumbnails(QObject):
    arrived = Signal(object)  # the key

    def __init__(self, parent: QObject, worker: Worker) -> None:
        super().__init__(parent)
        self._worker = worker
        self._kept: OrderedDict[Place, QImage | None] = OrderedDict()
        self._waiting: OrderedDict[Place, None] = OrderedDict()

    def get(self, folder: Path, key: str) -> QImage | None:
        """None until it has arrived, and for a file that cannot be read."""
        place = folder, key
        if place in self._kept:
            self._kept.move_to_end(place)
            return self._kept[place]
        if place not in self._waiting:
            keep = partial(self._keep, place)
            load = partial(_load, folder / key)
            self._worker.submit(place, load, keep, lambda _: keep(None), rank=1)
            self._waiting[place] = None
            if len(self._waiting) > MAX_WAITING:  # the oldest has scrolled out of sight
                self._worker.cancel(self._waiting.popitem(last=False)[0])
        return None

    def forget(self, folder: Path, key: str) -> None:
        self._kept.pop((folder, key), None)

    def _keep(self, place: Place, picture: QImage | None) -> None:
        del self._waiting[place]
        self._kept[place] = picture
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        self.arrived.emit(place[1])


def _load(path: Path, job: Job) -> QImage:
    pixels = load_thumbnail(path, THUMBNAIL_SIDE)
    height, width = pixels.shape[:2]
    shared = QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_RGB888)
    return shared.convertToFormat(QImage.Format.Format_RGB32)


class _ValueFilter(QComboBox):
    """Any, none or one of the values in the folder, which are gathered only when it is used."""

    chosen = Signal(object)  # as in ``PhotoFilter``

    def __init__(self, noun: str, none: str, values: Callable[[], Iterable[str]]) -> None:
        super().__init__(maxVisibleItems=20, minimumContentsLength=6)
        self._titles, self._values = {None: f"Any {noun}", "": none}, values
        self._listed: list[str | None] = []
        self.setAccessibleName(f"Filter by {noun}")
        self.setToolTip(f"List only the photos of one {noun}")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.activated.connect(lambda row: self.chosen.emit(self._listed[row]))
        self._list([], None)

    def show_value(self, value: str | None) -> None:
        if value not in self._listed:
            self._list([], value)
        self.setCurrentIndex(self._listed.index(value))

    def showPopup(self) -> None:
        self._list(self._values(), self._listed[self.currentIndex()])
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 400))
        super().showPopup()

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._list(self._values(), self._listed[self.currentIndex()])
        super().focusInEvent(event)

    def _list(self, values: Iterable[str], current: str | None) -> None:
        self._listed = list(dict.fromkeys([None, "", *values, current]))
        self.clear()
        self.addItems([self._titles.get(value) or str(value) for value in self._listed])
        self.setCurrentIndex(self._listed.index(current))


class FilesPanel(QWidget):
    def __init__(self, themes: Themes, app: AppState, commands: Commands) -> None:
        super().__init__()
        workspace, listing, navigator = app.workspace, app.listing, app.navigator
        autosave, thumbnails = app.autosave, app.workers.folder
        self._workspace, self._listing, self._navigator = workspace, listing, navigator
        self._commands = commands
        self.progress = plain_label(role="muted")
        self.search = QLineEdit(placeholderText="Search")
        self.search.setAccessibleName("Search")
        self.search.setToolTip("Search the file names and classes")
        self.filter = drop_down("Filter", list(FILTERS.values()))
        self.filter.setToolTip(plain_tooltip(FILTER_TIP))
        self.list = _FileList(themes, workspace, listing, navigator, autosave, thumbnails)
        self.class_filter = _ValueFilter("class", "No objects", workspace.labels)
        self.split_filter = _ValueFilter("split", "No split", workspace.splits)
        self._filters = QWidget()
        rows = column_of(
            row_of(self.search, self.filter, stretch=self.search),
            row_of(self.class_filter, self.split_filter),
            margins=(10, 2, 8, 0),
            spacing=4,
        )
        self._filters.setLayout(rows)
        self._column = column_of(self._filters, self.list)
        self.setLayout(self._column)
        self.search.textEdited.connect(lambda text: self._narrow(search=text))
        self.filter.activated.connect(lambda row: self._narrow(status=list(FILTERS)[row]))
        self.class_filter.chosen.connect(lambda label: self._narrow(label=label))
        self.split_filter.chosen.connect(lambda split: self._narrow(split=split))
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.customContextMenuRequested.connect(self._show_menu)
        listing.changed.connect(self._show_listing)
        workspace.summary_changed.connect(self._show_summary)
        autosave.failures_changed.connect(self.list.viewport().update)
        navigator.moved.connect(self._show_place)

    def add_footer(self, widget: QWidget) -> None:
        self._column.addLayout(row_of(widget, margins=(4, 0, 4, 3)))

    def _narrow(self, **wanted: Any) -> None:
        self._listing.narrow(replace(self._listing.wanted, **wanted))
        self._show_place()

    def _show_menu(self, place: QPoint) -> None:
        if self._workspace.store is None or not self.list.indexAt(place).isValid():
            return
        menu, keys = QMenu(self), self._listing.keys
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        splits = [*self._workspace.splits(with_usual=True), None]
        for title, set_split in (
            ("Set this photo’s split", self._commands.objects.set_split),
            (f"Set the split of all {len(keys):,} listed", partial(self._set_splits, keys)),
        ):
            choices = menu.addMenu(title)
            for split in splits:
                text = plain_menu_text(split or "No split")
                choices.addAction(make_action(menu, text, partial(set_split, split)))
        menu.popup(self.list.viewport().mapToGlobal(place))

    def _set_splits(self, keys: Sequence[str], split: str | None) -> None:
        self._commands.folder_edits.run(
            "Set split", keys, lambda _, document: document.model_copy(update={"split": split})
        )

    def _show_listing(self) -> None:
        listing, wanted = self._listing, self._listing.wanted
        self._filters.setVisible(len(self._workspace.keys) > 1 or wanted != PhotoFilter())
        self.filter.setCurrentIndex(list(FILTERS).index(wanted.status))
        self.class_filter.show_value(wanted.label)
        self.split_filter.show_value(wanted.split)
        if self.search.text() != wanted.search:
            self.search.setText(wanted.search)
        is_queue = listing.is_queue and wanted == PhotoFilter(status=wanted.status)
        self.list.placeholder = EMPTY_QUEUE if is_queue else "No photo matches."
        if listing.filter == "sample" and not listing.sample:
            self.list.placeholder = NO_SAMPLE
        elif listing.filter == "suggested" and not listing.suggested:
            self.list.placeholder = NO_SUGGESTION
        self.list.files.show(listing.keys)
        self.list.viewport().update()
        self._show_progress()

    def _show_summary(self, key: str, earlier: Summary) -> None:
        if earlier.problem != self._workspace.summaries[key].problem:  # the photo may be another
            self.list.thumbnails.forget(self._workspace.folder, key)
        self.list.redraw_row(key)
        if "accepted" in (earlier.status, self._workspace.summaries[key].status):
            self._show_progress()

    def _show_progress(self) -> None:
        summaries = self._workspace.summaries.values()
        accepted = [summary.status for summary in summaries].count("accepted")
        self.progress.setText(f"{accepted:,} of {len(summaries):,} accepted")

    def _show_place(self) -> None:
        row = self._listing.row_of(self._navigator.key)
        self.list.scrollTo(self.list.files.index(row or 0))
        self.list.viewport().update()


class _FileList(PanelList):
    def __init__(
        self,
        themes: Themes,
        workspace: Workspace,
        listing: Listing,
        navigator: Navigator,
        autosave: Autosave,
        thumbnails: Worker,
    ) -> None:
        super().__init__(themes, "Photos")
        self._workspace, self._listing = workspace, listing
        self._navigator, self._autosave = navigator, autosave
        self.files = Rows[str](self, self._describe)
        self.thumbnails = Thumbnails(self, thumbnails)
        self.thumbnails.arrived.connect(self.redraw_row)
        self.setModel(self.files)
        self.setItemDelegate(RowDelegate(self, ROW_HEIGHT, self._is_current, self._draw_row))

    def redraw_row(self, key: str) -> None:
        if (row := self._listing.row_of(key)) is not None:
            self.update(self.files.index(row))

    def status_of(self, key: str) -> tuple[str, str, str]:
        """The icon, its colour and the words."""
        theme, workspace = self.themes.current, self._workspace
        summary = workspace.summaries[key]
        if any(workspace.key_of(session) == key for session in self._autosave.failures):
            return "warning", theme.warning, "Not saved"
        if summary.problem:
            return "warning", theme.warning, "Needs attention"
        if doubt := self._listing.suspects.get(key):
            return "warning", theme.warning, doubt
        draft = ", ".join(filter(None, ("Draft", _rating(summary))))
        if self._listing.filter == "entropy" and summary.entropy is not None:
            draft = _entropy(summary)
        return {
            "new": ("new", theme.muted, "New"),
            "draft": ("draft", theme.accent, draft),
            "accepted": ("check", theme.good, "Accepted" + " by sample" * summary.by_sample),
            "flagged": ("flag", theme.warning, "Flagged"),
        }[summary.status]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        if index.isValid() and (key := self.files.rows[index.row()]) != self._navigator.key:
            self._navigator.go_to(key)

    def _describe(self, key: str) -> str:
        summary = self._workspace.summaries[key]
        state = f"{summary.status.capitalize()}, {counted(len(summary.labels), 'object')}"
        estimates = (
            risk_explained(*summary.accuracy) if summary.accuracy else "",
            _disagreement(summary),
            _entropy(summary),
        )
        lines = key, summary.problem or state, *estimates
        return "\n".join(filter(None, lines))

    def _is_current(self, place: int) -> bool:
        return self.files.rows[place] == self._navigator.key

    def _draw_row(self, painter: QPainter, row: QRect, place: int) -> None:
        key, theme = self.files.rows[place], self.themes.current
        frame = QRectF(row.left() + 10, row.top() + 4, THUMBNAIL.width(), THUMBNAIL.height())
        picture = self.thumbnails.get(self._workspace.folder, key)
        if picture is None:
            painter.fillRect(frame, QColor(theme.line))
        else:
            source = QRectF(picture.rect())
            centre = source.center()
            source.setSize(THUMBNAIL.scaled(source.size(), Qt.AspectRatioMode.KeepAspectRatio))
            source.moveCenter(centre)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(frame, picture, source)
        words = row.adjusted(62, 3, -8, -ROW_HEIGHT // 2)
        draw_elided(painter, words, key, theme.text)
        icon, colour, status = self.status_of(key)
        draw_icon(painter, QRect(words.left() - 1, words.bottom() + 2, 14, 14), icon, colour)
        painter.setFont(sized_font(self.font(), 11))
        status = "  ·  ".join(filter(None, (status, self._workspace.summaries[key].split)))
        draw_elided(painter, words.adjusted(16, 17, 0, 17), status, theme.muted)


def _rating(summary: Summary) -> str:
    if summary.accuracy:
        return risk_in_words(summary.accuracy[0])
    return "" if summary.risk is None or summary.pending else NOT_RATED


def _disagreement(summary: Summary) -> str:
    """What orders the photos that are not rated."""
    if summary.accuracy or summary.risk is None:
        return ""
    return f"Not rated. Disagreement with the candidates: {summary.risk:.0%}"


def _entropy(summary: Summary) -> str:
    return "" if summary.entropy is None else f"Entropy {summary.entropy:.2f}"
