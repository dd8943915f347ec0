"""Saving plots, a contact sheet of the gallery, and the candidates themselves."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QBuffer, QObject, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPicture
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures, write_atomically
from embr_engine.base.progress import Progress
from embr_engine.base.wording import counted
from embr_engine.decision.generators import GENERATORS
from embr_engine.decision.picks import PICKS
from embr_engine.decision.risk import Group
from embr_engine.formats.candidates import MAX_MEGABYTES, CandidateFile, write_candidates
from embr_engine.formats.masks import save_png
from embr_engine.tasks.listed.recorded import record_decision
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.dock import LOSS_TITLES
from embr_gui.inspector.page import Exportable
from embr_gui.jobs.long_jobs import JobRunner
from embr_gui.jobs.worker import Job
from embr_gui.modes.adapter import Adapter
from embr_gui.panels.card import CardPainter, CardSet, card_size
from embr_gui.panels.gallery import Gallery
from embr_gui.state.gallery import GalleryState
from embr_gui.state.workspace import refuse_photo
from embr_gui.widgets import dialogs
from embr_gui.widgets.text import sized_font
from embr_gui.widgets.theme import Theme

PICTURES = "Pictures (*.png *.svg)"
CANDIDATES = "Candidates (*.npz)"
PLOT_RATIO, SHEET_RATIO = 3, 2  # pixels of the file to one on screen
SHEET_CARD_WIDTH, SHEET_MARGIN, SHEET_HEADING = 170, 12, 50
MAX_ON_SHEET = 200


class Exports(QObject):
    def __init__(
        self, parent: QWidget, context: InspectorContext, gallery: Gallery, jobs: JobRunner
    ) -> None:
        super().__init__(parent)
        self._parent, self._context, self._gallery, self._jobs = parent, context, gallery, jobs
        self._sheets: list[tuple[Iterator[None], Callable[[], None]]] = []
        self._timer = QTimer(self, interval=0)
        self._timer.timeout.connect(self._draw_a_card)

    @property
    def is_drawing(self) -> bool:
        return bool(self._sheets)

    def plot(self, exhibit: Exportable) -> None:
        ending = "-".join(exhibit.title.partition(" (")[0].lower().split())
        if not (path := self._ask(f"Export “{exhibit.title}”", f"{ending}.png", PICTURES)):
            return
        if path.suffix.lower() == ".svg":
            self._write(path, partial(_save_bytes, path, _as_svg(exhibit)))
        elif path.suffix.lower() == ".png":
            picture = _blank(exhibit.size(), PLOT_RATIO, self._context.themes.current)
            with QPainter(picture) as painter:
                exhibit.paint_on(painter)
            self._write(path, partial(_save_picture, path, picture))
        else:
            self._context.notices.show_error(f"A plot is saved as .png or .svg, not {path.suffix}.")

    def contact_sheet(self) -> None:
        deck, groups = self._gallery.deck, self._gallery.all_in_order()[:MAX_ON_SHEET]
        if deck and (path := self._ask("Export a contact sheet", "candidates.png", dialogs.PNG)):
            sheet = _Sheet(
                replace(deck, is_few=False),
                groups,
                self._context.themes.current,
                self._gallery.font(),
            )
            save = partial(self._write, path, partial(_save_picture, path, sheet.picture))
            self._sheets.append((sheet.draw(), save))
            self._timer.start()

    def candidates(self) -> None:
        path = self._ask("Export the candidates", "candidates.npz", CANDIDATES)
        if not (path and (gallery := self._context.search.gallery)):
            return
        if not gallery.is_complete:
            self._context.notices.show_error(
                "The candidates are still being made. Try again shortly."
            )
            return
        work = partial(_save_candidates, path, gallery, self._context.adapter)
        self._jobs.run_modal("Export the candidates", work, self._report)

    def _ask(self, title: str, ending: str, kind: str) -> Path | None:
        session = self._context.editor.session
        name = f"{session.path.stem}-{ending}" if session else ending
        # Not beside the photos, where a picture would join their list.
        path = dialogs.ask_to_save(self._parent, title, Path.home() / name, kind)
        try:
            if path and session:
                refuse_photo(path, session, self._context.app.workspace)
        except EmbrError as error:
            self._context.notices.show_error(error)
            return None
        return path

    def _draw_a_card(self) -> None:
        """One at a time, so that the window stays alive."""
        steps, save = self._sheets[0]
        if next(steps, StopIteration) is StopIteration:
            del self._sheets[0]
            save()
        if not self._sheets:
            self._timer.stop()

    def _write(self, path: Path, save: Callable[[Job], None]) -> None:
        self._context.workers.pictures.submit(path, save, lambda _: self._report(path))

    def _report(self, path: Path | None) -> None:
        if path:
            self._context.notices.show_news(f"Saved {path}.")


class _Sheet:
    def __init__(self, deck: CardSet, groups: Sequence[Group], theme: Theme, font: QFont) -> None:
        self._deck, self._groups, self._theme, self._font = deck, groups, theme, font
        self._card = card = card_size(SHEET_CARD_WIDTH, deck.artist)
        self._columns = max(math.ceil(math.sqrt(1.3 * len(groups))), 4)
        rows = math.ceil(len(groups) / self._columns)
        width = self._columns * card.width() + 2 * SHEET_MARGIN
        size = QSize(width, rows * card.height() + SHEET_HEADING + SHEET_MARGIN)
        self.picture = _blank(size, SHEET_RATIO, theme)

    def draw(self) -> Iterator[None]:
        cards, size = CardPainter(self._font), self._card
        with QPainter(self.picture) as painter:
            self._draw_heading(painter)
        for place, group in enumerate(self._groups):
            row, column = divmod(place, self._columns)
            left, top = SHEET_MARGIN + column * size.width(), SHEET_HEADING + row * size.height()
            area = QRect(left, top, size.width(), size.height())
            with QPainter(self.picture) as painter:
                cards.paint(painter, area, self._theme, self._deck, group)
                painter.setPen(QColor(self._theme.muted))
                number = area.adjusted(size.width() // 5, size.height() - 28, 0, -12)
                if group.labelling not in self._deck.gallery.added:
                    painter.drawText(number, Qt.AlignmentFlag.AlignCenter, f"#{group.first + 1}")
            yield

    def _draw_heading(self, painter: QPainter) -> None:
        gallery, shown = self._deck.gallery, len(self._groups)
        distinct = f"{len(gallery.groups)} distinct"
        distinct += f", {shown} shown" if shown < len(gallery.groups) else ""
        title = f"{gallery.search_result.problem_key.path.name}: "
        title += f"{counted(len(gallery.decision.sequence), 'candidate')}, {distinct}"
        painter.setPen(QColor(self._theme.text))
        painter.setFont(sized_font(self._font, 14, bold=True))
        painter.drawText(SHEET_MARGIN + 3, 23, title)
        painter.setPen(QColor(self._theme.muted))
        painter.setFont(sized_font(self._font, 12))
        painter.drawText(SHEET_MARGIN + 3, 41, _settings_in_words(gallery))


def _settings_in_words(gallery: GalleryState) -> str:
    steering, generator = gallery.steering, GENERATORS[gallery.steering.generator]
    parts = [f"T {steering.temperature:g}".replace("inf", "∞"), f"α {steering.alpha:g}"]
    if gallery.search_result.problem_key.task.generators:
        strength = [f"{generator.strength} {steering.diversity:g}"] if generator.strength else []
        parts[:0] = generator.title, *strength
    parts.append(PICKS[steering.pick].title)
    return "  ·  ".join([*parts, f"loss {LOSS_TITLES.get(steering.loss, steering.loss)}"])


def _blank(size: QSize, ratio: int, theme: Theme) -> QImage:
    picture = QImage(size * ratio, QImage.Format.Format_RGB32)
    picture.setDevicePixelRatio(ratio)
    picture.fill(QColor(theme.window))
    return picture


def _as_svg(exhibit: Exportable) -> bytes:
    buffer, drawing = QBuffer(), QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # 1.1 can clip
    drawing.setOutputDevice(buffer)
    drawing.setResolution(QPicture().logicalDpiX())  # or else the axes, kept as pictures, shrink
    drawing.setSize(exhibit.size())
    drawing.setViewBox(QRect(0, 0, *exhibit.size().toTuple()))
    drawing.setTitle(exhibit.title)
    drawing.setDescription("Made with EMBR")
    with QPainter(drawing) as painter:
        exhibit.paint_on(painter)
    return bytes(buffer.data().data())


def _save_bytes(path: Path, data: bytes, job: Job) -> None:
    with naming_failures("write", path):
        write_atomically(path, data)


def _save_picture(path: Path, picture: QImage, job: Job) -> None:
    rgb = picture.convertToFormat(QImage.Format.Format_RGB888)
    size = rgb.width(), rgb.height()
    save_png(path, Image.frombytes("RGB", size, rgb.constBits(), "raw", "RGB", rgb.bytesPerLine()))


def _save_candidates(
    path: Path,
    gallery: GalleryState,
    adapter: Adapter,
    progress: Progress,
) -> Path:
    search_result, sequence = gallery.search_result, gallery.decision.sequence
    first = adapter.answer(search_result.problem, gallery.labelling(0))
    if (megabytes := len(sequence) * first.nbytes / 1e6) > MAX_MEGABYTES:
        raise EmbrError(
            f"These candidates take {megabytes:,.0f} MB, past the limit of {MAX_MEGABYTES:,} MB. "
            "Lower M."
        )
    answers, count = np.empty((len(sequence), *first.shape), first.dtype), int(sequence.max()) + 1
    for card in range(count):
        progress(card, count)
        answers[sequence == card] = adapter.answer(search_result.problem, gallery.labelling(card))
    details = adapter.details(search_result)
    details |= record_decision(gallery.steering, gallery.decision)
    scores, photo = gallery.candidates.scores[: len(sequence)], search_result.problem_key.path.name
    write_candidates(
        path, CandidateFile(answers, scores, sequence, gallery.steering, photo, details)
    )
    return path
