"""The skeletons that a label file declares, without its labels."""

from pathlib import Path

from embr_engine.base.errors import EmbrError
from embr_engine.formats.detect import detect
from embr_engine.formats.exchange import Report
from embr_engine.formats.matching import PhotoIndex
from embr_engine.formats.yolo_settings import YAML_SUFFIXES, read_settings
from embr_engine.imaging.skeleton import Skeleton


def read_skeletons(path: Path) -> dict[str, Skeleton]:
    """By class. The file may be of any format that can be imported."""
    report, causes = Report("Imported"), []
    for read in (_of_yolo_settings, _as_imported):
        try:
            if skeletons := read(path, report):
                return skeletons
        except EmbrError as error:
            causes.append(str(error))
    cause = next(iter([*causes, *report.problems]), "")
    raise EmbrError(f"No skeleton was found in {path.name}. {cause}".strip())


def _of_yolo_settings(path: Path, report: Report) -> dict[str, Skeleton]:
    """An import would ask for its label files too."""
    if path.suffix.lower() in YAML_SUFFIXES and (settings := read_settings(path)).skeleton:
        return dict.fromkeys(settings.names.values(), settings.skeleton)
    return {}


def _as_imported(path: Path, report: Report) -> dict[str, Skeleton]:
    reader, source = detect(path, PhotoIndex(path.parent.resolve(), ()), report)
    with report.attempt():  # its photos are not wanted, so their absence is no fault
        reader.read(source)
    report.problems[:] = () if source.classes else report.problems
    return {entry.name: entry.skeleton for entry in source.classes if entry.skeleton}
