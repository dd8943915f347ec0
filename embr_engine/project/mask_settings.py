"""How the window last solved a folder's masks, so that an export can give the same ones."""

from typing import Literal

from embr_engine.base.files import write_atomically
from embr_engine.base.guarded_file import locked, read_if_present
from embr_engine.base.record import Record, parse_stored
from embr_engine.networks.cues import DeepCues, choose_cues
from embr_engine.project.store import Store

FILE = "mask-settings.json"


class MaskSettings(Record):
    version: Literal[1] = 1
    cues: DeepCues | None  # None for the classic ones
    is_shipped: bool = True  # the model, the re-ranker and the sliders are all the defaults


def mask_settings(store: Store) -> MaskSettings:
    """For a folder that the window has not opened, those that it starts with."""
    path = store.find_kept(FILE)
    if path is None or (data := read_if_present(path)) is None:
        return MaskSettings(cues=choose_cues(None))
    return parse_stored(MaskSettings, data, path)


def record_mask_settings(store: Store, settings: MaskSettings) -> None:
    path, data = store.place_to_keep(FILE), settings.model_dump_json().encode() + b"\n"
    if read_if_present(path) != data:
        with locked(path):
            write_atomically(path, data)
