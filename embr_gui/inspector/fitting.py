"""Fitting something to the folder's accepted photos, in the background."""

from collections.abc import Callable
from functools import partial
from typing import Any

from embr_gui.inspector.context import InspectorContext
from embr_gui.jobs.worker import Job


def run_on_accepted(
    context: InspectorContext, title: str, work: Callable[..., Any], hear: Callable[[Any], None]
) -> None:
    """A long job. ``work`` takes the store, model, steering and a progress hook."""
    editor, jobs = context.editor, context.app.jobs
    if jobs.find(title) or (store := context.app.workspace.store) is None:
        return
    model = editor.wanted_model
    steering = editor.settings[editor.kind].steering_for(model)

    def run(handle: Job) -> Any:
        progress = partial(job.report, handle)
        return work(store, model, steering, progress)

    def end(callback: Callable[[Any], None], value: Any) -> None:
        job.end()
        callback(value)

    context.notices.withdraw(title)
    job, fail = jobs.start(title), partial(context.notices.show_error, topic=title)
    job.step(
        run, partial(end, hear), partial(end, fail), uses_networks=model.is_deep, after_saves=True
    )
