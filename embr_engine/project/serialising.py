"""A document as JSON, at a cost that follows the last edit and not the number of objects."""

from embr_engine.base.precedence import give_way
from embr_engine.project.document import Document
from embr_engine.project.objects import AnyObject

# pydantic holds the GIL throughout a call, so a crowded photo goes in batches.
BATCH = 16
_NO_OBJECTS = b'"objects":[]'


class Serialiser:
    """For the versions of one document. It keeps the text of the objects that it last wrote."""

    def __init__(self) -> None:
        self._shape = 0, 0
        self._texts: dict[int, tuple[AnyObject, bytes]] = {}  # by ``id``, so the object is held

    def dump(self, document: Document) -> bytes:
        """As ``model_dump_json``. Raises ValidationError for what could not be read back."""
        give_way()
        known = self._texts if document.shape == self._shape else {}
        new = [item for item in document.objects if id(item) not in known]
        texts = {id(item): known[id(item)] for item in document.objects if id(item) in known}
        for item in new:
            give_way()
            texts[id(item)] = item, item.model_dump_json().encode()
        # Only fields without the user's text come before the objects.
        empty = Document.model_construct(None, **vars(document) | {"objects": ()})
        head, _, tail = empty.model_dump_json().encode().partition(_NO_OBJECTS)

        def joined(objects: list[AnyObject]) -> bytes:
            listed = b",".join([texts[id(item)][1] for item in objects])
            return b"".join((head, b'"objects":[', listed, b"]", tail))

        objects = list(document.objects)
        has_twins = len({item.id for item in objects}) < len(objects)
        if has_twins or [item.kind for item in objects].count("scene") > 1:
            Document.model_validate_json(joined(objects))
        for start in range(0, max(len(new), 1), BATCH):
            give_way()
            Document.model_validate_json(joined(new[start : start + BATCH]))
        self._shape, self._texts = document.shape, texts
        return joined(objects)
