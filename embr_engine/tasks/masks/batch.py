"""What ``embr segment`` does with each photo."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from embr_engine.base.files import naming_failures
from embr_engine.base.outputs import CARDS_SUFFIX
from embr_engine.decision.steering import Steering
from embr_engine.formats.masks import load_strokes, save_mask
from embr_engine.formats.pairing import pair_by_stem
from embr_engine.tasks.answers import decided
from embr_engine.tasks.photo_job import Entry, Inputs, PhotoJob
from embr_engine.tasks.task import Model


@dataclass(frozen=True)
class MaskJob(PhotoJob):
    scribbles: Path
    cards: int = 0  # the most that each photo gets

    action, product, suffix = "Segmenting", "mask", ".png"

    @property
    def options(self) -> Entry:
        return {"cards": self.cards} if self.cards else {}

    def list_inputs(self, images: Path) -> Inputs:
        pairing = pair_by_stem(images, self.scribbles)
        return Inputs(list(pairing.pairs), pairing.failures, list(pairing.inputs))

    def read(self, *files: Path) -> tuple[str, np.ndarray]:
        photo, scribbles = files
        return scribbles.name, load_strokes(scribbles, photo)

    def solve(
        self, model: Model, steering: Steering, image: np.ndarray, given: tuple[str, np.ndarray]
    ) -> tuple[list[np.ndarray], Entry]:
        """The pick's mask, and then the other cards'."""
        from embr_engine.tasks.masks.segmentation import mask_cards, solve

        name, strokes = given
        problem, found, decision = solve(image, strokes, model.parameters, model.cues, steering)
        entry = {"scribbles": name, **decided(problem, steering, found, decision)}
        if not self.cards:
            return [problem.refine(found[decision.pick])], entry
        cards = mask_cards(problem, steering, found, decision, self.cards)
        entry["cards"] = [
            {name: value for name, value in vars(card).items() if name != "mask"} for card in cards
        ]
        return [card.mask for card in cards], entry

    def save(self, path: Path, result: list[np.ndarray]) -> None:
        save_mask(path, result[0])
        for card, mask in zip(self.card_paths(path), result, strict=False):
            with naming_failures("write", card):
                card.parent.mkdir(exist_ok=True)
            save_mask(card, mask)

    def card_paths(self, path: Path) -> list[Path]:
        folder = path.with_suffix(CARDS_SUFFIX)
        return [folder / f"{number}.png" for number in range(1, self.cards + 1)]
