"""Label Studio's own exports: a list of tasks as JSON, or of flattened annotations as JSON-MIN."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pydantic import BaseModel

from embr_engine.formats import label_studio_regions as regions
from embr_engine.formats.exchange import Labelled, blaming, check_object_count
from embr_engine.formats.json_files import load_json
from embr_engine.formats.label_studio_regions import FORMAT, Placed, Result, kind_of, value_of
from embr_engine.formats.provenance import Header, keeping, kept
from embr_engine.formats.source import A_LIST, Entry, Source
from embr_engine.formats.target import AREAS, Target, Writer
from embr_engine.imaging.image_names import is_image_name

NAME = "Label Studio"
SUFFIXES = (".json",)
_FILE = "tasks.json"
_LISTS = ("annotations", "completions", "predictions")  # the second is the first's old name
_FLAT_FIELDS = ("annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_SIZE_FIELDS = ("original_width", "original_height")
_LOCAL_FILES = "/data/local-files/?d="

Task = dict[str, Any]


class _Annotation(BaseModel):
    result: list[dict[str, Any]] = []


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []
    predictions: list[_Annotation | int] = []  # an export may give only their ids


def recognise(source: Source) -> Source | None:
    def is_own(keys: frozenset[str]) -> bool:
        is_task = "data" in keys and not keys.isdisjoint(_LISTS) and "categories" not in keys
        is_flat = A_LIST in keys and ("annotation_id" in keys or {"id", "image"} <= keys)
        return is_task or (is_flat and "image_id" not in keys) or {"result", "task"} <= keys

    return source.with_json(is_own)


def read(source: Source) -> list[Entry]:
    tasks: dict[str, list[tuple[Path, Task]]] = defaultdict(list)
    for path in source.files:
        with source.report.attempt(), blaming(path):
            content = load_json(path)
            sound = []
            for number, row in enumerate(content if isinstance(content, list) else [content], 1):
                with source.report.attempt(), blaming(f"{path}, task {number}"):
                    task = _as_task(row)
                    sound.append((_photo_name(task), task))
            for key, task in source.pair(path, [n for n, _ in sound], [task for _, task in sound]):
                tasks[key].append((path, task))
    results = (r for found in tasks.values() for _, task in found for r in _chosen(task)[1])
    controls = {str(r.get("type")): r["from_name"] for r in results if r.get("from_name")}
    header = Header.of(FORMAT, {"controls": controls, "picture": _picture_names(tasks)})
    # A task that nobody has done is no example of a photo without objects.
    done = [key for key, found in tasks.items() if any(_chosen(task)[0] for _, task in found)]
    source.report.notes["Tasks left out, as they have no annotation"] += len(tasks) - len(done)
    if tasks and not done:
        source.report.problems.append(f"No task in {source.files[0]} has an annotation.")
    return [partial(_read_photo, source, key, tasks[key], header) for key in done]


def _picture_names(tasks: dict[str, list[tuple[Path, Task]]]) -> list[str]:
    """The field of a task's data that has the photo, and the name of the tag that shows it."""
    for found in tasks.values():
        for result in _chosen(task := found[0][1])[1]:
            return [_photo_field(task), str(result.get("to_name", "image"))]
    return ["image", "image"]


def _as_task(row: Any) -> Task:
    if not isinstance(row, dict):
        raise ValueError("it should be a JSON object")
    if isinstance(row.get("task"), dict) and "result" in row:  # as cloud storage has them
        row = row["task"] | {"annotations": [row | {"task": row["task"].get("id")}]}
    elif not isinstance(row.get("data"), dict):
        row = _unflattened(row)
    _Task.model_validate(row)
    return row


def _unflattened(row: dict[str, Any]) -> Task:
    """JSON-MIN does not tell a choice from a field of the task's data, so both are choices."""
    field = _photo_field({"data": row})
    is_annotated = any(row.get(name) is not None for name in _FLAT_FIELDS)
    task: Task = {"data": {}} | ({"id": row["id"]} if "id" in row else {})
    results = []
    for name, given in row.items():
        if name == "id" or name in _FLAT_FIELDS:
            continue
        if isinstance(given, list) and given and all(isinstance(each, dict) for each in given):
            values = given
        elif name != field and isinstance(given, dict) and regions.type_of(given):
            values = [given]
        elif name != field and isinstance(given, str) and is_annotated:
            values = [{"choices": [given]}]
        else:
            task["data"][name] = given
            continue
        for value in values:
            size = {side: value.pop(side) for side in _SIZE_FIELDS if side in value}
            start = {"from_name": name, "to_name": "image", "type": regions.type_of(value)}
            results.append(start | size | {"value": value})
    fields = {name: row[name] for name in _FLAT_FIELDS if name in row}
    for flat, full in (("annotator", "completed_by"), ("annotation_id", "id")):
        fields |= {full: fields.pop(flat)} if flat in fields else {}
    return task | {"annotations": [fields | {"result": results}] if results or fields else []}


def _flattened(task: Task) -> list[dict[str, Any]]:
    rows = []
    annotations = [each for name in _LISTS[:2] for each in task.get(name, ())]
    for annotation in [each for each in annotations if not _is_skipped(each)] or _predicted(task):
        values = defaultdict(list)
        for result in annotation.get("result", ()):
            if "from_name" in result:
                size = {side: result[side] for side in _SIZE_FIELDS if side in result}
                values[str(result["from_name"])].append(value_of(result) | size)
        row = task["data"] | {"id": task["id"]}
        row |= {name: _shortest(found) for name, found in values.items()}
        renamed = {"completed_by": "annotator", "id": "annotation_id"}
        fields = {renamed.get(name, name): value for name, value in annotation.items()}
        rows.append(row | {name: fields[name] for name in _FLAT_FIELDS if name in fields})
    return rows


def _shortest(values: list[dict[str, Any]]) -> object:
    if len(values) == 1 and {*values[0]} in ({"choices"}, {"text"}):
        (answer,) = values[0].values()
        return answer[0] if isinstance(answer, list) and len(answer) == 1 else values[0]
    return values


def _photo_field(task: Task) -> str:
    texts = {name: text for name, text in task["data"].items() if isinstance(text, str)}
    for name, text in texts.items():
        if any(is_image_name(unquote(part).rpartition("/")[2]) for part in text.split("?")[:2]):
            return name
    if "image" not in texts:
        raise ValueError("its data names no photo")
    return "image"


def _photo_name(task: Task) -> str:
    return str(task["data"][_photo_field(task)])


def _is_skipped(annotation: Result) -> bool:
    return bool(annotation.get("was_cancelled") or annotation.get("skipped"))


def _predicted(task: Task) -> list[Result]:
    return [each for each in task.get("predictions", ()) if isinstance(each, dict)][-1:]


def _chosen(task: Task) -> tuple[tuple[str, int] | None, list[Result]]:
    """The place and results of the ground truth, or else the last annotation or prediction."""
    ranked = [
        (name != "predictions", bool(each.get("ground_truth")), place, name)
        for name in _LISTS
        for place, each in enumerate(task.get(name, ()))
        if isinstance(each, dict) and not _is_skipped(each)
    ]
    if not ranked:
        return None, []
    *_, place, name = max(ranked)
    return (name, place), task[name][place].get("result", [])


def _read_photo(
    source: Source, key: str, found: Sequence[tuple[Path, Task]], header: Header
) -> Labelled:
    path, task = max(reversed(found), key=lambda pair: _chosen(pair[1])[0] is not None)
    (where, results), notes = _chosen(task), source.report.notes
    shape = source.shape_of(key)
    with blaming(f"{path}, {key}"):
        check_object_count(len(results))
    groups, others = defaultdict(list), []
    for place, result in enumerate(results):
        if kind_of(value := value_of(result)):
            groups[json.dumps(result.get("id") or _place_of(result))].append((place, result))
        else:
            others.append((place, result))
            note = "Results of other kinds, which only an export as label-studio shows"
            notes[note] += not regions.answers_in([result]) or "labels" in value
    annotation = task[where[0]][where[1]] if where else {}
    objects = source.objects(
        (region for group in groups.values() for region in _regions_in(group)),
        lambda placed: regions.read_region(placed, shape, annotation.get("score")),
        lambda placed: f"{path}, result {placed[0][0] + 1} of {key}",
    )
    twins = [other for _, other in found if other is not task]
    rivals = len(twins) + sum(len(task.get(name, ())) for name in _LISTS[:2])
    notes["Photos with several annotations, of which the last was taken"] += rivals > 1
    notes["Photos whose prediction was taken, as they have no annotation"] += bool(
        where and where[0] == "predictions"
    )
    if where:
        emptied: list[Result] = [
            a | {"result": []} if a is annotation else a for a in task[where[0]]
        ]
        task = task | {where[0]: emptied}
    record = {"task": task, "where": where, "others": others, "twins": twins}
    return Labelled(
        key,
        shape,
        objects,
        attributes=regions.answers_in([result for _, result in others]),
        imported=keeping(FORMAT, record),
        header=header,
    )


def _place_of(result: Result) -> object:
    return sorted(regions.geometry_of(result["value"]).items())


def _regions_in(group: list[Placed]) -> list[list[Placed]]:
    """One control gives a region one result, so a second from it belongs to another region."""
    found: list[list[Placed]] = []
    uses: dict[str, Iterator[int]] = defaultdict(count)
    for placed in group:
        if (number := next(uses[str(placed[1].get("from_name"))])) == len(found):
            found.append([])
        found[number].append(placed)
    return found


def _task_of(target: Target, photo: Labelled, settings: dict[str, Any]) -> list[Task]:
    field, picture = settings["picture"]
    address = _LOCAL_FILES + quote(f"{target.folder.name}/{photo.key}", errors="surrogateescape")
    record = kept(photo, FORMAT) or {"task": {"data": {field: address}}}
    task, model = record["task"], {"to_name": picture}
    placed = regions.with_answers(record.get("others", []), photo.attributes, model)
    for number, item in enumerate(photo.objects, 1):
        start = model | {"id": f"embr-{item.id}-{number}"}
        notes = target.report.notes
        placed += regions.write_region(item, photo.shape, settings["controls"], start, notes)
    ids = [result.get("id") for _, result in placed]
    results = [
        result
        for _, result in sorted(placed, key=lambda pair: pair[0])
        if all(result[end] in ids for end in ("from_id", "to_id") if end in result)
    ]
    if where := record.get("where"):
        task[where[0]][where[1]]["result"] = results
    else:
        task["annotations"] = [{"result": results}]
    return [*record.get("twins", ()), task]


@contextmanager
def _open_writer(is_flat: bool, target: Target) -> Iterator[Callable[[Labelled], None]]:
    settings = {"controls": {}, "picture": ["image", "image"]}
    settings |= target.headers[0][0].record if target.headers else {}
    rows: list[str] = []

    def write(photo: Labelled) -> None:
        for task in _task_of(target, photo, settings):
            if is_flat:
                rows.extend(map(json.dumps, _flattened({"id": len(rows) + 1} | task)))
            else:
                rows.append(json.dumps(task))

    yield write
    target.write_text(_FILE, "[\n" + ",\n".join(rows) + "\n]\n")


def _writer(name: str, summary: str, is_flat: bool) -> Writer:
    return Writer(
        name,
        lambda target: [_FILE],
        partial(_open_writer, is_flat),
        summary=summary,
        format=FORMAT,
        holds=AREAS | {"point"},
        keeps=frozenset({"attributes", "photo attributes", *([] if is_flat else ["score"])}),
        is_one_file=True,
        job=FORMAT,
    )


WRITERS = {
    "label-studio": _writer(NAME, "tasks that Label Studio imports", False),
    "label-studio-min": _writer(f"{NAME} JSON-MIN", "a flat record for each annotation", True),
}
