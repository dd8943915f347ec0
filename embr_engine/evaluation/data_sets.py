"""Cases from a public data set, or from a folder's accepted work, which is then the truth."""

from embr_engine.base.errors import EmbrError
from embr_engine.base.files import naming_failures
from embr_engine.base.progress import Progress, no_progress
from embr_engine.project.opening import open_folder
from embr_engine.project.store import Store
from embr_engine.tasks.cases import DataSource, FoundCases
from embr_engine.tasks.registry import TASKS
from embr_engine.tasks.task import Model
from embr_engine.training.resampling import MIN_PHOTOS

MAX_NOTES = 5


class TooFewAcceptedError(EmbrError):
    pass


def read_cases(source: DataSource, model: Model, *, chosen_too: bool = False) -> FoundCases:
    path, task = source.path, model.task
    with naming_failures("read", path):
        path.stat()
    for other in TASKS.values():
        for flag in other.data_set_flags:
            if getattr(source, flag) and flag not in task.data_set_flags:
                raise EmbrError(f"--{flag} is for the task {other.name}, not for {task.name}.")
    if found := task.read_data_set(source, model):
        return found
    if not path.is_dir():
        raise EmbrError(f"{path} is a file, where the task {task.name} needs a folder.")
    source.refuse_split()
    store = Store(path)
    notes = open_folder(store).notes()
    try:
        cases, problems = accepted_cases(store, model, chosen_too=chosen_too)
    except TooFewAcceptedError as error:
        layout = task.data_set_layout and f" Nor is it a data set {task.data_set_layout}."
        raise EmbrError("\n".join([f"{error}{layout}", *notes[:MAX_NOTES]])) from error
    return cases, notes + problems


def accepted_cases(
    store: Store, model: Model, progress: Progress = no_progress, *, chosen_too: bool = False
) -> FoundCases:
    """``chosen_too`` adds the answers chosen from the gallery on photos not yet accepted."""
    statuses = ("accepted", "draft") if chosen_too else ("accepted",)
    cases, problems = model.task.accepted_cases(store, model, statuses, progress)
    if (photos := len({case.photo for case in cases})) < MIN_PHOTOS:
        wanted = f"accepted photos{model.task.case_phrase}"
        if chosen_too:
            wanted = "photos with a chosen or accepted answer"
        raise TooFewAcceptedError(
            f"It takes at least {MIN_PHOTOS} {wanted}, but {store.folder} has {photos}."
        )
    return cases, problems
