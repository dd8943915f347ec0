"""For each reader: a sound file, how to read it and use what was read, and what can be told.

A reader's function writes its files into a folder. It gives the one to damage, and a function
that gives something to compare.
"""

import json
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from scipy.io import savemat

from embr_engine import segment
from embr_engine.base.cache import cache_folder, recall, remember
from embr_engine.base.errors import EmbrError
from embr_engine.decision.presets import load_preset
from embr_engine.decision.reranker import Reranker
from embr_engine.decision.reranker_file import load_reranker, save_reranker
from embr_engine.decision.risk import weigh
from embr_engine.evaluation.data_sets import read_cases
from embr_engine.folder.auditing import still_holds
from embr_engine.folder.exporting import export_annotations
from embr_engine.folder.importing import import_annotations
from embr_engine.folder.report import JOURNAL_NAME, Journal, fingerprint_of, write_report
from embr_engine.folder.sampling import vouched_for
from embr_engine.formats.candidates import read_candidates
from embr_engine.formats.masks import load_mask, load_scribbles, save_mask, save_scribbles
from embr_engine.formats.nbest import read_nbest
from embr_engine.formats.provenance import Header, load_header
from embr_engine.imaging.image import image_size, load_image, load_thumbnail
from embr_engine.imaging.skeleton import BODY
from embr_engine.imaging.video import MANIFEST, frame_times, read_manifest, unpack_video
from embr_engine.project import places
from embr_engine.project.audit import last_audit, with_fix
from embr_engine.project.classes import ClassList, read_class_names
from embr_engine.project.document import Document
from embr_engine.project.journal import roll_back_unfinished
from embr_engine.project.mask_settings import mask_settings
from embr_engine.project.objects import PoseObject, ShapeObject
from embr_engine.project.sample import open_sample
from embr_engine.project.scan import ANNOTATIONS_FOLDER, EXPORT_LIST, exported_files, find_photos
from embr_engine.project.store import Store
from embr_engine.project.summary import Summary
from embr_engine.tasks.cases import DataSource
from embr_engine.tasks.listed.problem import ListedProblem
from embr_engine.tasks.masks.model import LearnedModel, load_scribble_model, save_scribble_model
from embr_engine.tasks.masks.task import hints_for
from embr_engine.tasks.poses.model import UPPER_BODY_PARENTS
from embr_engine.tasks.poses.model_file import load_pose_model
from embr_engine.tasks.poses.task import POSES, person_problem, prepare_box
from embr_engine.tasks.poses.training.checkpoint import load_checkpoint, save_checkpoint
from embr_engine.tasks.scenes.examples import read_examples
from embr_engine.tasks.scenes.scorer_file import load_scorer
from embr_engine.tracking.frame import FrameCandidates
from embr_engine.tracking.mask_file import load_mask_track
from embr_engine.tracking.motion import KEPT_SIDE, Motion
from embr_engine.tracking.track import Track
from embr_engine.tracking.track_file import Person, load_track, save_track
from tests.engine.damage import harm

FROZEN = Path(__file__).parents[1]
PHOTO = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
MARKS = np.zeros((30, 40), np.uint8)
MARKS[10:20, 12:18], MARKS[2:4] = 1, 2

ENDS = {"cut"}  # the format has an end, so a file that lacks it can be told
CHECKSUMS = set(harm.BYTES)
PARSED = {"cut", "blank", "twice"}  # JSON's syntax shows these
COMPLETE = {"drop"}  # no field has a default


@dataclass(frozen=True)
class Reader:
    make: Callable[[Path], tuple[Path, Callable[[], object]]]
    harms: dict
    told: set[str]  # after these it must refuse the file, or give the sound file's result


READERS: dict[str, Reader] = {}


def reader(harms, told=frozenset(), **variants):
    """Each variant is a further argument of the function."""

    def register(make):
        for name, argument in variants.items():
            READERS[name] = Reader(partial(make, argument), harms, told)
        if not variants:
            READERS[make.__name__] = Reader(make, harms, told)
        return make

    return register


def frozen(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(FROZEN / name, path))


def photo_store(folder):
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(PHOTO).save(folder / "a.png")
    return Store(folder)


def refuse_problems(problems):
    """A batch lists what it could not read, where a reader of one file raises."""
    if problems:
        raise EmbrError(" ".join(problems))


def plain(value):
    """With lists for arrays, to be compared."""
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    fields = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    return value if fields is None else {name: plain(each) for name, each in fields.items()}


MASKS, POSE_ROWS, SCENE = (
    f"project/{name}.json" for name in ("version1/a.png", "version1_poses", "version2_scene")
)


@reader(harm.JSON, PARSED, mask_document=MASKS, pose_document=POSE_ROWS, scene_document=SCENE)
def document(sample, folder):
    store = photo_store(folder / "photos")

    def read():
        summary, file = store.summary("a.png"), store.open("a.png")
        assert summary == Summary.of(file.document)
        for item in file.document.masks:
            hints_for(file.document, item.id)
        if not summary.pending:  # or the export would have to solve
            shutil.rmtree(folder / "out", ignore_errors=True)
            name = "coco-keypoints" if summary.poses else "coco"
            refuse_problems(export_annotations(store, name, folder / "out").problems)
        file.save(file.document)
        assert store.open("a.png").document == file.document
        return file.document

    return frozen(sample, store.document_path("a.png")), read


@reader(harm.JSON, PARSED, class_list="version1", class_list_2="version2")
def classes(version, folder):
    store = photo_store(folder)

    def read():
        return store.update_classes(lambda classes: classes.with_names(["new"])).numbered

    return frozen(f"project/{version}/classes.json", store.document_path("classes")), read


@reader(harm.JSON, PARSED, shape_document="shapes", edited_document="edited")
def newest_document(name, folder):
    frozen("project/version4/a.png", folder / "a.png")
    store = Store(folder)

    def read():
        file = store.open("a.png")
        assert store.summary("a.png") == Summary.of(file.document)
        file.serialise(file.document)
        return file.document

    return frozen(f"project/version4/{name}.json", store.document_path("a.png")), read


@reader(harm.JSON, PARSED)
def sample(folder):
    store = Store(folder)

    def read():
        loaded = open_sample(store)
        for key in loaded.waiting:
            loaded = loaded.with_verdict(key, False)
        return loaded, vouched_for(store, loaded)

    return frozen("folder/sample_v1.json", store.place_to_keep("sample.json")), read


@reader(harm.JSON, PARSED)
def audit(folder):
    box = ShapeObject(id=7, label="a", colour="#000000", form="box", parts=[[(0, 0), (20, 10)]])
    store, before = Store(folder), Document(width=30, height=10, objects=(box,))

    def read():
        suspects = last_audit(store).suspects
        return suspects, [
            with_fix(before, s, ClassList()) for s in suspects if still_holds(s, before)
        ]

    return frozen("fewshot/audit_v1.json", store.place_to_keep("audit.json")), read


@reader(harm.JSON, PARSED)
def window_settings(folder):
    path = (store := Store(folder)).place_to_keep("mask-settings.json")
    return frozen("project/version1/mask-settings.json", path), partial(mask_settings, store)


@reader(harm.BYTES, CHECKSUMS)
def unfinished_change(folder):
    store, sound = photo_store(folder), FROZEN / "project/version1/unfinished-change.zip"
    path = frozen(sound, store.place_to_keep(sound.name))
    with zipfile.ZipFile(sound) as archive:
        (key,), after = json.loads(archive.read("contents.json"))["keys"], archive.read("0.after")

    def read():
        data = path.read_bytes()
        store.document_path(key).write_bytes(after)
        roll_back_unfinished(store, [])
        path.write_bytes(data)
        return store.read(key)[1]

    return path, read


@reader(harm.JSON, PARSED)
def import_header(folder):
    store, sound = photo_store(folder), FROZEN / "formats/import_v1.json"
    digest = Header.model_validate_json(sound.read_bytes()).digest
    path = frozen(sound, store.place_to_keep(f"import-{digest}.json"))
    return path, lambda: load_header(store, "a.png", digest).record


@reader(harm.JSON, PARSED)
def export_list(folder):
    path = frozen("project/version1/export.json", folder / EXPORT_LIST)
    return path, partial(exported_files, folder)


@reader(harm.JSON, PARSED)
def place_list(folder):
    def read():
        photo_store(folder).summary("a.png")
        return places.remembered_places()

    return frozen("project/version1/places.json", places._places_file()), read


@reader(harm.TEXT)
def class_names(folder):
    (path := folder / "labels.txt").write_text(
        "__ignore__\n_background_\ncat\nchat café\n", "utf-8"
    )
    return path, partial(read_class_names, path)


def exchanged(plan, folder):
    """One file of an export, which is then imported."""
    sample, format_name, file_name = plan
    frozen(sample, (source := photo_store(folder / "source")).document_path("a.png"))
    export_annotations(source, format_name, folder / "out")
    store = photo_store(folder / "photos")

    def read():
        shutil.rmtree(store.folder / ANNOTATIONS_FOLDER, ignore_errors=True)
        refuse_problems(import_annotations(store, folder / "out").problems)
        return store.open("a.png").document

    return folder / "out" / file_name, read


@reader(harm.BYTES, ENDS)
def sleap(folder):
    path, store = frozen("formats/mice.pkg.slp", folder / "a.slp"), photo_store(folder / "photos")

    def read():
        shutil.rmtree(store.folder / "frames", ignore_errors=True)
        refuse_problems(import_annotations(store, path).problems)
        return [pose.points for pose in store.open("frames/img00000.png").document.poses]

    return path, read


reader(
    harm.JSON,
    PARSED,
    coco=(SCENE, "coco", "instances.json"),
    coco_keypoints=(POSE_ROWS, "coco-keypoints", "keypoints.json"),
    labelme=(SCENE, "labelme", "a.json"),
)(exchanged)
reader(
    harm.BYTES,
    CHECKSUMS,
    voc_objects=(SCENE, "voc", "SegmentationObject/a.png"),
    voc_classes=(SCENE, "voc", "SegmentationClass/a.png"),
)(exchanged)
reader(
    harm.TEXT,
    {"blank"},
    voc_names=(SCENE, "voc", "class_names.txt"),
    yolo_rows=(SCENE, "yolo", "labels/a.txt"),
    yolo_settings=(SCENE, "yolo", "data.yaml"),
    yolo_pose_rows=(POSE_ROWS, "yolo-pose", "labels/a.txt"),
    yolo_pose_settings=(POSE_ROWS, "yolo-pose", "data.yaml"),
    deeplabcut_table=(POSE_ROWS, "deeplabcut", "labeled-data/source/CollectedData_EMBR.csv"),
    deeplabcut_config=(POSE_ROWS, "deeplabcut", "config.yaml"),
)(exchanged)


@reader(harm.JSON, PARSED, coco_polygons="coco", labelme_shapes="labelme")
def drawn_elsewhere(format_name, folder):
    """What other tools write, and EMBR never does."""
    path, read = exchanged((SCENE, format_name, "a.json"), folder)
    corners = [[2, 2], [20.5, 3], [18, 25], [3, 20]]
    if format_name == "coco":
        content = json.loads((path := path.with_name("instances.json")).read_text())
        runs = {"size": [30, 40], "counts": [100, 20, 1080]}
        forms = [np.reshape(corners, (1, -1)).tolist(), runs, None]
        for annotation, form in zip(content["annotations"], forms, strict=True):
            annotation["segmentation"] = form
    else:
        kinds = {"polygon": 4, "rectangle": 2, "circle": 2, "linestrip": 3, "point": 1}
        shapes = [{"label": k, "shape_type": k, "points": corners[:n]} for k, n in kinds.items()]
        content = json.loads(path.read_text()) | {"shapes": shapes}
    path.write_text(json.dumps(content))
    return path, read


@reader(harm.BYTES, CHECKSUMS)
def mask(folder):
    save_mask(path := folder / "a.png", PHOTO[..., 0] > 99)
    return path, lambda: plain(load_mask(path, MARKS.shape))


@reader(harm.BYTES, CHECKSUMS)
def strokes(folder):
    save_scribbles(path := folder / "a.png", MARKS)
    return path, lambda: plain(load_scribbles(path, MARKS.shape))


def photo(name, folder):
    picture, exif = Image.fromarray(PHOTO), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    if name.startswith("deep"):
        picture = Image.fromarray(PHOTO[..., 0] * np.uint16(250))
    picture.save(path := folder / name, exif=exif)

    def read():
        pixels = load_image(path)
        assert pixels.shape == (*image_size(path)[::-1], 3) and pixels.dtype == np.uint8
        assert max(load_thumbnail(path, 16).shape) <= 16
        return plain(pixels)

    return path, read


reader(harm.BYTES, CHECKSUMS, png="a.png", deep_png="deep.png")(photo)
reader(harm.BYTES, ENDS, jpeg="a.jpg", webp="a.webp", bmp="a.bmp")(photo)
reader(harm.BYTES, ENDS, tiff="a.tif", deep_tiff="deep.tif")(photo)
reader(harm.BYTES, ENDS, heic="a.heic", avif="a.avif", jpeg_2000="a.jp2")(photo)


def picked(*listed):
    problem = ListedProblem(*listed)
    risks = weigh(problem.candidates(problem.default_loss), 1.0, 1.0, None, "embr").risks
    assert np.isfinite(risks).all()
    return risks.tolist()


@reader(harm.NPZ, CHECKSUMS)
def candidates(folder):
    def read():
        file = read_candidates(path)
        return picked(file.candidates, file.scores, file.identities), file.steering

    path = frozen("tasks/listed/candidates_v1.npz", folder / "a.npz")
    return path, read


@reader(harm.TEXT, {"blank"})
def nbest(folder):
    rows = [f"{n // 2} ||| the cat sat {n} ||| lm= -{n}.5 ||| -{n}.25\n" for n in range(4)]
    (path := folder / "a.nbest").write_text("".join(rows))
    return path, lambda: [(e, picked(*zip(*e, strict=True))) for e in read_nbest(path).values()]


@reader(harm.JSON, PARSED | COMPLETE)
def preset(folder):
    path = frozen("cli/preset_v1.json", folder / "a.json")
    return path, lambda: load_preset(path, "segment").steering


@reader(harm.JSON, PARSED)
def reranker(folder):
    weights = ("score", 1.5), ("area", -0.25)
    save_reranker(path := folder / "a.json", Reranker(task="pose", cues="deep", weights=weights))
    return path, partial(load_reranker, path)


@reader(harm.JSON, PARSED | COMPLETE)
def scribble_model(folder):
    model = LearnedModel(learned_on="classic", superpixels=40, svm=0.25)
    save_scribble_model(path := folder / "a.json", model)

    def read():
        model = load_scribble_model(path)
        assert np.isfinite(segment(PHOTO, MARKS, model=model, candidates=2).risk)
        return asdict(model)

    return path, read


def resumed(file_name, folder):
    entries = [{"file": f"{n}.png", "pick": n, "risks": [0.5, 0.25]} for n in range(2)]
    prints = [fingerprint_of("recipe", entry, None) for entry in entries]
    if file_name == JOURNAL_NAME:
        for pair in zip(prints, entries, strict=True):
            Journal(folder).add(*pair)
    else:
        write_report(folder, "segment", {}, images=entries, fingerprints=prints)

    def read():
        """What cannot be read is made again, so all that can go wrong is to keep a false entry."""
        found = Journal(folder).earlier().values()
        kept = [entry for mark, entry in found if mark == fingerprint_of("recipe", entry, None)]
        return all(any(entry.items() >= true.items() for true in entries) for entry in kept)

    return folder / file_name, read


reader(harm.JSON, set(harm.JSON), report="report.json")(resumed)
reader(harm.TEXT, set(harm.TEXT), journal=JOURNAL_NAME)(resumed)


@reader(harm.NPZ, CHECKSUMS | COMPLETE)
def pose_model(folder):
    def read():
        person = prepare_box(PHOTO, model := load_pose_model(path), None)
        problem = person_problem(person, PoseObject.blank(1, "", "#000000", BODY))
        assert np.isfinite(problem.score(problem.open_solver().solve()))
        return plain(model)

    path = frozen("tasks/poses/version1/model.npz", folder / "a.npz")
    return path, read


@reader(
    harm.NPZ,
    CHECKSUMS | COMPLETE,
    deep_pose_model=("tasks/poses/version2/model.npz", load_pose_model),
    learned_pose_model=("tasks/poses/version3/model.npz", load_pose_model),
    pasting_model=("tasks/scenes/version1/classic.npz", load_scorer),
    deep_pasting_model=("tasks/scenes/version1/deep.npz", load_scorer),
)
def model(plan, folder):
    path = frozen(plan[0], folder / "a.npz")
    return path, lambda: plain(plan[1](path))


@reader(harm.BYTES, ENDS)
def published_pose_model(folder):
    ids = {"filterid": [1, 2], "defid": [1, 2], "biasid": [[1, 1], [1, 1]]}
    parts = [ids | {"parent": parent + 1} for parent in UPPER_BODY_PARENTS]
    parts[0]["biasid"] = 1
    content = {
        "components": parts,
        "filters": [{"w": np.ones((2, 2, 32))}] * 2,
        "defs": [{"w": [0.1, 0, 0.1, 0], "anchor": [1, 2, 0]}] * 2,
        "bias": [{"w": 0.5}] * 2,
    }
    savemat(path := folder / "a.mat", {"model": content | {"sbin": 4, "interval": 5, "thresh": 0}})
    return path, lambda: plain(load_pose_model(path))


@reader(harm.NPZ, CHECKSUMS | COMPLETE)
def checkpoint(folder):
    save_checkpoint(path := folder / "a.npz", "run", {"weights": np.arange(9.0), "done": 3})

    def read():
        weights, done = np.zeros(9), []

        def restore(saved):
            weights[:] = saved["weights"]
            done.append(int(saved["done"]))

        load_checkpoint(path, "run", restore)
        return plain(weights), done

    return path, read


@reader({**harm.BYTES, "false header": harm.false_header}, CHECKSUMS)
def cached_arrays(folder):
    remember(folder.name, {"pixels": PHOTO, "marks": MARKS})

    def read():
        refuse_problems(["It is made again."] * ((arrays := recall(folder.name)) is None))
        return plain(arrays)

    return cache_folder() / f"{folder.name}.npz", read


@reader(harm.MAT, ENDS, parse_joints=("ptsAll", (14, 2, 2)), lsp_joints=("joints", (3, 14, 2)))
def joint_file(plan, folder):
    name, shape = plan
    savemat(path := folder / "labels.mat", {name: np.resize(np.arange(1.0, 30), shape)})
    for number in (1, 2):
        Image.fromarray(PHOTO).save(folder / f"im{number}.png")

    def read():
        cases, _ = read_cases(DataSource(folder), POSES.default_model)
        joints = [case.read_labels().joints for case in cases]
        assert not (np.abs(joints) > 1e7).any()
        return plain(joints)

    return path, read


@reader(harm.TEXT, {"blank"})
def voc_split(folder):
    exchanged((SCENE, "voc", ""), folder)
    photo_store(folder / "out" / "JPEGImages")
    (path := folder / "out/ImageSets/Segmentation/val.txt").parent.mkdir(parents=True)
    path.write_text("a\nb\n")
    return path, lambda: [e.labels for e in read_examples(folder / "out", None, ["val"]).examples]


@reader(harm.NPZ, CHECKSUMS | COMPLETE)
def track(folder):
    rng, made = np.random.default_rng(0), Track()
    for name in "abc":
        poses, costs = rng.uniform(0, 30, (2, 14, 2)).astype(np.float32), np.float32([0.1, 0.2])
        shifts = np.ones((2, KEPT_SIDE, KEPT_SIDE), np.float16)
        motion = Motion(np.array([[0.0, 0], [40, 30]]), shifts)
        made.append(name, FrameCandidates(poses, costs, costs, None, False), motion)
    person = Person(label="person", colour="#000000", skeleton=BODY)
    save_track(path := folder / "track-1.npz", made, person)

    def read():
        loaded, person = load_track(path)
        solution = loaded.solve(person.smoothness)
        assert (np.abs(solution.poses) <= 1e7).all()  # or no document would take them
        assert ((solution.risks >= 0) & (solution.risks <= 1)).all()
        return loaded.names, plain(solution)

    return path, read


@reader(harm.JSON, PARSED)
def mask_track(folder):
    frozen = FROZEN / "tracking" / "version2" / "track-2.masks"
    (path := folder / frozen.name).write_bytes(frozen.read_bytes())

    def read():
        loaded = load_mask_track(path)
        placings = loaded.solve(sorted(loaded.keyframes | loaded.frames))
        return [(name, each.mask, each.risk, each.cards) for name, each in placings.items()]

    return path, read


@reader(harm.JSON, PARSED)
def frame_list(folder):
    times = {f"frame{n}.jpg": n / 25 for n in range(3)}
    (path := folder / MANIFEST).write_text(
        json.dumps({"version": 1, "sha256": "0", "times": times})
    )

    def read():
        seconds = list((manifest := read_manifest(folder)).times.values())
        assert seconds == sorted(seconds) and 0 <= seconds[0] <= seconds[-1] < 1e7
        return manifest

    return path, read


@reader(harm.JSON, PARSED)
def frame_index(folder):
    path = frozen("imaging/video_v2.json", folder / "clip.mp4.frames" / MANIFEST)

    def read():
        index, seconds = read_manifest(path.parent), list(frame_times(path.parent).values())
        assert seconds == sorted(seconds) and np.isfinite(seconds).all()
        return index, find_photos(path.parent)

    return path, read


@reader(harm.BYTES, ENDS, mp4="a.mp4", matroska="a.mkv", avi="a.avi")
def video(name, folder):
    import av

    with av.open(path := folder / name, "w", options={"fflags": "bitexact"}) as container:
        stream = container.add_stream("mpeg4", 25, width=40, height=30)
        for shift in range(count := 6):
            frame = av.VideoFrame.from_ndarray(np.roll(PHOTO, shift, axis=1), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())

    def read():
        shutil.rmtree(folder / "frames", ignore_errors=True)
        seconds = list(unpack_video(path, folder / "frames").times.values())
        # Matroska states only a duration, so it may end up to two frames early unnoticed.
        return seconds[: count - 2] if name == "a.mkv" else seconds

    return path, read
