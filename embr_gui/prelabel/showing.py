"""Going to a photo in the mode in which its objects can be seen."""

from PySide6.QtCore import QRectF, Qt

from embr_engine.project.objects import Box
from embr_gui.canvas.canvas import Canvas
from embr_gui.state.app_state import AppState
from embr_gui.state.requesting import task_kind

CLOSE_UP = 80  # on screen: a smaller object is enlarged to this
MIN_SIZE = 8  # pixels of the photo


def show_object(app: AppState, key: str, object_id: int | None = None) -> None:
    if key not in app.workspace.summaries:
        return
    if key != app.navigator.key:
        app.navigator.go_to(key)
    editor, session = app.editor, app.editor.session
    objects = session.document.objects if session else ()
    if item := next((each for each in objects if each.id == object_id), None):
        editor.set_kind(task_kind(item))
        editor.select(item.id)
    elif objects and not editor.objects:
        editor.set_kind(task_kind(objects[-1]))


def zoom_to(app: AppState, canvas: Canvas, box: Box) -> None:
    """Near enough to work on a small object, once the photo that is being opened shows."""
    key, (left, top, right, bottom) = app.navigator.key, box

    def zoom(*_: object) -> None:
        if canvas.pyramid and app.navigator.key == key:
            canvas.fit()
            view, middle = canvas.view, QRectF(canvas.rect()).center()
            if (factor := CLOSE_UP / max(right - left, bottom - top, MIN_SIZE) / view.zoom) > 1:
                # The one point to zoom around that brings the object to the middle.
                place = view.to_screen((left + right) / 2, (top + bottom) / 2)
                canvas.zoom_by(factor, (place * factor - middle) / (factor - 1))

    if canvas.pyramid:
        zoom()
    else:
        app.navigator.photo_changed.connect(zoom, Qt.ConnectionType.SingleShotConnection)
