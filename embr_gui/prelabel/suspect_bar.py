"""The photo's most doubtful label above the canvas, as it is and as the fix would have it."""

from itertools import cycle

from PySide6.QtCore import QMarginsF, QRectF
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import QFrame, QLabel

from embr_engine.project.audit import Suspect, box_of
from embr_engine.project.objects import NamedObject
from embr_gui.canvas.canvas import Canvas
from embr_gui.canvas.drawing import draw_with_halo
from embr_gui.canvas.pyramid import Pyramid
from embr_gui.canvas.view import View
from embr_gui.prelabel.auditor import Auditor, reason_for
from embr_gui.prelabel.crops import render_crop, view_of
from embr_gui.state.app_state import AppState
from embr_gui.widgets.actions import key_name
from embr_gui.widgets.controls import column_of, row_of, text_button
from embr_gui.widgets.text import ElidedText, plain_label
from embr_gui.widgets.theme import DOUBT, INSIDE, OUTSIDE

SIDE = 72
FRAME = 6  # on screen, around the suspect on the photo
PIECES = INSIDE, OUTSIDE, DOUBT
FIX_KEY, KEEP_KEY = "Ctrl+Return", "Shift+N"


class SuspectBar(QFrame):
    def __init__(self, auditor: Auditor, app: AppState, canvas: Canvas) -> None:
        super().__init__()
        self._auditor, self._app, self._canvas = auditor, app, canvas
        self._shown: Suspect | None = None
        self._pyramid: Pyramid | None = None
        self.setProperty("role", "tour")
        self.as_it_is, self.with_fix = QLabel(), QLabel()
        for picture, tip in (self.as_it_is, "As it is"), (self.with_fix, "With the fix"):
            picture.setToolTip(tip)
            picture.setFixedSize(SIDE, SIDE)
        self.reason, self._count = ElidedText(), plain_label(role="muted")
        self.reason.setFixedHeight(22)
        self.fix = text_button("", auditor.apply_fix, "")
        self.keep = text_button(f"Leave it ({key_name(KEEP_KEY)})", auditor.keep_label, "")
        words = column_of(
            self.reason, row_of(self.fix, self.keep, self._count, stretch=self._count)
        )
        parts = self.as_it_is, plain_label("→", "muted"), self.with_fix, words
        self.setLayout(row_of(*parts, margins=(14, 5, 8, 6), spacing=8, stretch=words))
        self.setFixedHeight(SIDE + 11)
        auditor.changed.connect(self._refresh)
        app.navigator.photo_changed.connect(self._take_photo)
        canvas.bystanders.append(self._frame_suspect)
        self.hide()

    def _take_photo(self, pyramid: Pyramid | None) -> None:
        self._pyramid = pyramid
        self._refresh()

    def _refresh(self) -> None:
        suspects, earlier = self._auditor.suspects, self._shown
        self._shown = suspect = suspects[0] if suspects else None
        self.setVisible(suspect is not None)
        if suspect is not earlier:
            self._canvas.redraw_all()
        if suspect is None or (session := self._app.editor.session) is None:
            return
        (reason, remedy), document, fixed = (
            reason_for(suspect),
            session.document,
            self._auditor.fixed,
        )
        self.reason.show_text(reason)
        self.fix.setText(f"{remedy} ({key_name(FIX_KEY).replace('Return', 'Enter')})")
        self.fix.setEnabled(fixed is not None)
        more = f"  ·  {len(suspects) - 1:,} more here" if len(suspects) > 1 else ""
        self._count.setText(f"Doubt {suspect.risk:.0%}{more}")
        lefts, tops, rights, bottoms = zip(
            suspect.box, *(box_of(part.mask) for part in suspect.fix), strict=True
        )
        box = min(lefts), min(tops), max(rights), max(bottoms)
        view = view_of(box, document.shape, SIDE, self.devicePixelRatioF())
        unchanged = set(map(id, document.objects))
        old = [item for item in document.objects if item.id == suspect.object_id]
        new = [item for item in (fixed or document).objects if id(item) not in unchanged]
        if len(new) > 1:  # or pieces that touch would look like the one object again
            new = [item.model_copy(update={"colour": c}) for item, c in zip(new, cycle(PIECES))]
        for label, objects in (self.as_it_is, old), (self.with_fix, new):
            label.clear()
            if pyramid := self._pyramid:
                named = [item for item in objects if isinstance(item, NamedObject)]
                label.setPixmap(QPixmap.fromImage(render_crop(pyramid, view, named)))

    def _frame_suspect(self, painter: QPainter, view: View) -> None:
        if self._shown:
            box = self._shown.box
            frame = QRectF(view.to_screen(*box[:2]), view.to_screen(*box[2:]))
            frame += QMarginsF(FRAME, FRAME, FRAME, FRAME)
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_with_halo(painter, DOUBT, 2, lambda: painter.drawRoundedRect(frame, 4, 4))
            painter.restore()
