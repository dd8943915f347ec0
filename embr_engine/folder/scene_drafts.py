"""Pre-labelling with a pasting model, which learns nothing and gives each photo a scene."""

from collections.abc import Mapping

from embr_engine.base.progress import Checkpoint
from embr_engine.base.workers import naming
from embr_engine.decision.steering import Steering
from embr_engine.folder.prelabelling import is_free, keys_to_label
from embr_engine.imaging.image import load_image
from embr_engine.project.document import Document
from embr_engine.project.objects import SceneObject
from embr_engine.project.store import DocumentFile, Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.answers import solve_objects
from embr_engine.tasks.task import Model


def keys_to_paste(store: Store, summaries: Mapping[str, Summary]) -> list[str]:
    """What was learned from the folder's own photos is not replaced."""
    return [key for key in keys_to_label(store, summaries) if _may_take_scene(summaries[key])]


def scene_draft(
    model: Model, steering: Steering, file: DocumentFile, checkpoint: Checkpoint
) -> Document | None:
    """None where there are labels other than a model's scene."""
    before = file.document
    if not is_free(before) or (before.objects and not before.scene):
        return None
    scene = (before.scene or SceneObject(id=before.next_id())).model_copy(
        update={"source": "model"}
    )
    draft = before.model_copy(update={"status": "draft"}).with_object(scene)
    image = load_image(file.photo)
    with naming(file.photo):
        return solve_objects(model, image, draft, [scene.id], steering, checkpoint)


def _may_take_scene(summary: Summary) -> bool:
    return summary.status == "new" or (summary.prelabelled and summary.scene is not None)
