"""The cards that came with a pre-label or a tracked mask, which no search can find again."""

from dataclasses import dataclass, field

from PySide6.QtCore import QObject, Signal

from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, StoredCard
from embr_engine.project.reshaping import as_pieces, with_replaced
from embr_engine.project.review import kept
from embr_gui.state.editor import Editor


@dataclass(frozen=True, eq=False)
class _Choosing:
    """A card may remove or split its object. The others stay on offer until the user moves on."""

    document: Document  # before the first choice
    item: MaskObject
    results: list[tuple[Document, int]] = field(default_factory=list)  # and the card behind each


class StoredCards(QObject):
    changed = Signal()
    hover_changed = Signal()

    def __init__(self, editor: Editor) -> None:
        super().__init__(editor)
        self.cards: tuple[StoredCard, ...] = ()
        self.chosen: int | None = None
        self.hovered: int | None = None
        self._editor = editor
        self._choosing: _Choosing | None = None
        editor.selected.connect(self._move_on)
        editor.changed.connect(self._follow)

    def hover(self, card: int | None) -> None:
        if card != self.hovered:
            self.hovered = card
            self.hover_changed.emit()

    def choose(self, card: int) -> None:
        editor, item = self._editor, self._editor.item_of(MaskObject)
        self.hover(None)
        if card == self.chosen or card not in range(len(self.cards)) or editor.document is None:
            return
        if self._applied() is None and item:
            self._choosing = _Choosing(editor.document, item)
        if choosing := self._choosing:
            item, was = choosing.item, choosing.document
            made = _as_chosen(item, item.cards[card], was.next_id())
            status = "flagged" if was.status == "flagged" else "draft"
            document = with_replaced(was, {item.id: made}).model_copy(update={"status": status})
            choosing.results.append((document, card))
            editor.edit("Choose a candidate", document, select=item.id, by_model=True)

    def _move_on(self) -> None:
        self._choosing = None

    def _applied(self) -> int | None:
        """The card that made the present document, if one did."""
        results = self._choosing.results if self._choosing else []
        return next((card for made, card in results if made is self._editor.document), None)

    def _follow(self) -> None:
        item, chosen = self._editor.item_of(MaskObject), self._applied()
        cards = item.cards if item and item.state != "pending" else ()
        if self._choosing and chosen is not None and self._editor.kind == self._choosing.item.kind:
            cards = self._choosing.item.cards
        elif item and item.source == "person":
            chosen = next((n for n, card in enumerate(cards) if card.masks == (item.mask,)), None)
        else:
            chosen = None
        if (cards, chosen) != (self.cards, self.chosen):
            self.cards, self.chosen, self.hovered = cards, chosen, None
            self.changed.emit()


def _as_chosen(item: MaskObject, card: StoredCard, next_id: int) -> list:
    """What the object becomes: nothing, itself with that mask, or several."""
    item = item.model_copy(update={"source": "person", "hidden": False})
    if card.masks == (item.mask,):
        return [kept(item).model_copy(update={"state": "fixed"})]
    pieces = as_pieces(item, card.masks, next_id)
    if len(pieces) == 1:
        return [pieces[0].model_copy(update={"cards": item.cards, "risk": card.risk})]
    return pieces
