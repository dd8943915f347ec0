"""What the window says of the cues."""

from embr_engine.networks.cues import kind_of
from embr_gui.jobs.encoding import FAMILIES, Download
from embr_gui.jobs.requests import DeepTask
from embr_gui.state.app_state import AppState
from embr_gui.state.editor import Editor

_ACTIVITIES = {"fetching": "fetching the networks…", "loading": "loading the networks…"}


def stored_kind(editor: Editor) -> str | None:
    """The cues that made the selected object's stored answer. None if people made it."""
    item = editor.item
    if item is None or item.state == "pending" or item.risk is None or editor.problem_key is None:
        return None
    # An imported pose has a risk too, once it has been rated.
    is_imported = item.kind == "pose" and item.start and item.points == item.start
    return None if is_imported else item.cues


def describe_cues(app: AppState) -> str:
    """Which cues made the result on show, and what is yet to come."""
    editor, gallery, encoder = app.editor, app.search.gallery, app.encoder
    problem_key = gallery.search_result.problem_key if gallery else editor.problem_key
    cards = kind_of(problem_key.cues if problem_key else encoder.present_cues)
    stored = stored_kind(editor)
    if stored not in (None, cards):
        return f"Stored: {stored} cues  ·  cards: {cards}"
    text = (
        f"{cards.title()} cues{', zoomed' if problem_key and problem_key.depth.is_zoomed else ''}"
    )
    activity = encoder.doing.activity if encoder.doing else ""
    is_awaited = (
        editor.problem_key in editor.unfinished_problem_keys() if problem_key else editor.session
    )
    if cards == "classic" and editor.wanted_cues and is_awaited and not encoder.has_failed:
        return f"{text}  ·  {_ACTIVITIES.get(activity, 'deep ones are coming…')}"
    return f"{text}  ·  zooming in…" if activity == "zooming" and is_awaited else text


def explain_cues(editor: Editor) -> str:
    lines = ["The cues that made the result on show. Click to switch."]
    if (cues := editor.wanted_cues) and isinstance(task := editor.task, DeepTask):
        lines += [f"{FAMILIES[field]}: {getattr(cues, field)}" for field in task.networks]
    return "\n".join(lines)


def describe_download(download: Download) -> str:
    amount = f": {download.done / 1e6:,.0f} of {download.total / 1e6:,.0f} MB"
    return (
        f"Downloading {download.name} for the deep cues{amount if download.total else '…'}\n"
        "You can work on with the classic ones."
    )
