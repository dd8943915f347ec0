"""What a job checks before it writes to the folder."""

from embr_engine.base.errors import EmbrError
from embr_engine.project.store import Store
from embr_gui.state.app_state import AppState


def writable_store(app: AppState) -> Store:
    store = app.workspace.store
    if store is None:
        raise EmbrError("Open a folder first.")
    if not store.is_writable or app.autosave.failures:
        raise EmbrError("This folder’s annotations cannot be saved at present.")
    return store
