"""Telling the user of photos that were renamed, changed or removed since they were labelled."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QApplication

from embr_engine.base.wording import counted, first_few
from embr_engine.project.moved_photos import PhotoChanges
from embr_engine.project.store import Store, StoredDocument
from embr_engine.project.summary import Summary
from embr_gui.state.workspace import Workspace
from embr_gui.widgets.dialogs import show_message
from embr_gui.widgets.notices import Notices


def report_changes(
    workspace: Workspace,
    shown: str | None,
    notices: Notices,
    changes: PhotoChanges,
    skipped: Sequence[str],
) -> None:
    """In one notice, as only a few fit. ``skipped`` tells of each picture that was left out."""
    changed = {key: why for key, why in changes.changed.items() if key in workspace.summaries}
    if changed:
        workspace.set_summaries({key: Summary(problem=why) for key, why in changed.items()})
    changed.pop(shown or "", None)  # the photo on show has its own notice
    moves = changes.lines_on_moves()
    if len(moves) > 1:
        moves = [f"{len(moves):,} photos were renamed or moved, and keep their labels."]
    lines = [*moves, *changes.lines_on_tracks()]
    groups = {
        "Labels that have no photo": [stored.key for stored in changes.without_photo],
        "Labels that match more than one photo": [stored.key for stored, _ in changes.ambiguous],
        "Photos that have changed since they were labelled": list(changed),
    }
    lines += [f"{title}: {first_few(keys, 3)}." for title, keys in groups.items() if keys]
    if len(skipped) > 1:
        lines.append(f"{counted(len(skipped), 'picture')} left out. {skipped[0]}")
    else:
        lines += skipped
    if not lines:
        return
    text, details = "\n".join(lines), [*changes.lines(), *changes.changed.values(), *skipped]

    def show_details() -> None:
        show()
        parts = ["\n\n".join(details)] if len(details) <= 5 else [text, "\n".join(details)]
        show_message(QApplication.activeWindow(), "Changes in the folder", *parts)

    def show() -> None:
        notices.show_news(text, offers, topic="photos")

    offers = {"Details…": show_details}
    if (store := workspace.store) and changes.without_photo:
        set_aside = partial(_set_aside, store, changes.without_photo, notices)
        offers["Set aside the labels without a photo"] = set_aside
    show()


def _set_aside(store: Store, documents: Sequence[StoredDocument], notices: Notices) -> None:
    kept = [store.set_aside_stored(stored) for stored in documents]
    others = f", and those of {len(kept) - 1:,} more photos likewise" if len(kept) > 1 else ""
    notices.show_news(f"The labels are kept as {kept[0]}{others}.", topic="photos")
