import shutil
from pathlib import Path

from embr_engine.networks.cues import DeepCues
from embr_engine.project.mask_settings import mask_settings
from embr_engine.project.store import Store

FROZEN = Path(__file__).parent / "version1" / "mask-settings.json"


def test_version_1_reads_whole(tmp_path):
    (tmp_path / "embr-annotations").mkdir()
    shutil.copy(FROZEN, tmp_path / "embr-annotations")
    settings = mask_settings(Store(tmp_path))
    assert settings.cues == DeepCues(sam="some/sam", dino="some/dino")
    assert not settings.is_shipped
