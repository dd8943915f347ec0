"""Seeded damage to a file's content. Each kind gives the new content, and says what it did."""

import io
import json
import math
import re
import zipfile

import numpy as np
from scipy.io import loadmat, savemat

ABSURD = (-1, 0, 0.5, 255, 2**31, 2**63, -(2**63), 10**400, 1e-320, 1e30, 1e308, math.inf, math.nan)
FOREIGN = (None, True, 7, "", "seven", "\0", "\ud800", "../x", "x" * 5000, [], {}, [[]], {"a": 1})


def cut(data, rng):
    end = rng.choice((rng.randrange(len(data)), len(data) - rng.randint(1, min(20, len(data)))))
    return data[:end], f"cut at {end} of {len(data)}"


def flip(data, rng):
    """Half the time near the start, where the sizes and counts are."""
    damaged, reach = bytearray(data), rng.choice((len(data), min(len(data), 200)))
    places = [rng.randrange(reach) for _ in range(rng.choice((1, 1, 4)))]
    for place in places:
        damaged[place] ^= rng.choice((1 << rng.randrange(8), rng.randint(1, 255)))
    return bytes(damaged), f"bytes {places} flipped"


def blank(data, rng):
    """As a disk that lost power leaves it."""
    start = rng.randrange(len(data))
    length = min(rng.choice((4, 64, 512)), len(data) - start)
    return data[:start] + bytes(length) + data[start + length :], f"{length} zeros at {start}"


def repeat(data, rng):
    start, end = sorted(rng.choice(((0, len(data)), rng.sample(range(len(data) + 1), 2))))
    return data[:end] + data[start:], f"bytes {start} to {end} twice"


class _Twice(dict):
    """Is written with one more field, whose name it has already."""

    extra = ()

    def items(self):
        return [*super().items(), self.extra]


def _places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield node, key, (*path, key)
        if isinstance(child, dict | list):
            yield from _places(child, (*path, key))


def _in_json(change, suits=lambda holder, value: True):
    """Each field is as likely as any other, however long its list."""

    def damage(data, rng):
        root, by_field = [json.loads(data)], {}
        for holder, key, path in _places(root):
            if suits(holder, holder[key]):
                field = tuple(part for part in path if isinstance(part, str)), len(path)
                by_field.setdefault(field, []).append((holder, key, path))
        holder, key, path = rng.choice(rng.choice(list(by_field.values())))
        told = change(holder, key, rng)
        text = json.dumps(root[0], indent=0) if root else ""
        return text.encode(), f"{'.'.join(map(str, path[1:]))} {told}"

    return damage


def _drop(holder, key, rng):
    del holder[key]
    return "dropped"


def _setter(values):
    def change(holder, key, rng):
        holder[key] = rng.choice(values)
        return f"= {holder[key]!r:.30}"

    return change


def _reshape(holder, key, rng):
    value = holder[key]
    shapes = [[value], [value, value], {"0": value}]
    if isinstance(value, list | str):
        shapes += [value[:-1], value + value[-1:], value * 2, value[::-1]]
    holder[key] = rng.choice(shapes)
    return f"= {holder[key]!r:.60}"


def _name_twice(holder, key, rng):
    twice = holder[key] = _Twice(holder[key])
    name = rng.choice(list(twice))
    twice.extra = name, {list: [], dict: {}, str: "other"}.get(type(twice[name]), 1)
    return f"has {name} twice"


def _in_text(change):
    def damage(data, rng):
        word = rng.choice(list(re.finditer(rb"[^\s\[\],:|]+", data)))
        new = change(word[0], rng)
        return data[: word.start()] + new + data[word.end() :], f"{word[0]} = {new!r:.30}"

    return damage


def _in_arrays(change, load, save):
    def damage(data, rng):
        arrays = load(io.BytesIO(data))
        name, file = rng.choice(sorted(arrays)), io.BytesIO()
        with np.errstate(all="ignore"):
            told = change(arrays, name, rng)
        save(file, arrays)
        return file.getvalue(), f"{name} {told}"

    return damage


def _absurd_cell(arrays, name, rng):
    value = rng.choice([each for each in ABSURD if each != 10**400])
    array = arrays[name]
    if array.dtype.kind in "biuf" and array.size:
        is_whole = array.dtype.kind != "f" and isinstance(value, int) and abs(value) < 2**63
        array = arrays[name] = array.astype(np.int64 if is_whole else float)
        array.flat[rng.randrange(array.size) if rng.random() < 0.7 else slice(None)] = value
    return f"holds {value}"


def _other_type(arrays, name, rng):
    array, kind = arrays[name], rng.choice((bool, np.uint8, np.float16, complex, str, object))
    is_text = array.dtype.kind == "U"
    arrays[name] = np.ones(array.shape, kind) if is_text else array.astype(kind)
    return f"as {kind.__name__}"


def _other_shape(arrays, name, rng):
    array = np.atleast_1d(arrays[name])
    shapes = [array[:0], array[:-1], array[None], array.T, array.ravel(), array[..., :1]]
    arrays[name] = rng.choice([*shapes, np.concatenate([array, array]), *array[:1]])
    return f"of shape {np.shape(arrays[name])}"


def false_header(data, rng):
    """An array that claims to be vast, in an archive whose checksums are right."""
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        name, shape = rng.choice(old.namelist()), rng.choice(((10**8,), (10**6, 10**6), (-1,)))
        for member in old.namelist():
            with new.open(member, "w") as entry:
                if member == name:
                    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(entry, header)
                entry.write(old.read(member))
    return file.getvalue(), f"{name} claims the shape {shape}"


def _to_arrays(load, save):
    changes = {
        "drop": _drop,
        "absurd": _absurd_cell,
        "retype": _other_type,
        "reshape": _other_shape,
    }
    return {name: _in_arrays(change, load, save) for name, change in changes.items()}


def _load_mat(file):
    return {name: array for name, array in loadmat(file).items() if not name.startswith("__")}


BYTES = {"cut": cut, "flip": flip, "blank": blank, "repeat": repeat}
JSON = BYTES | {
    "drop": _in_json(_drop),
    "absurd": _in_json(_setter(ABSURD), lambda _, value: isinstance(value, int | float)),
    "retype": _in_json(_setter(FOREIGN)),
    "reshape": _in_json(_reshape),
    "twice": _in_json(_name_twice, lambda _, value: isinstance(value, dict) and value),
}
TEXT = BYTES | {
    "drop": _in_text(lambda word, rng: b""),
    "absurd": _in_text(lambda word, rng: str(rng.choice(ABSURD)).encode()),
    "retype": _in_text(lambda word, rng: json.dumps(rng.choice(FOREIGN)).encode()),
    "reshape": _in_text(lambda word, rng: rng.choice((b" ", b"\n")).join([word, word])),
}
NPZ = BYTES | _to_arrays(lambda file: dict(np.load(file)), lambda f, a: np.savez(f, **a))
NPZ["false header"] = false_header
MAT = BYTES | _to_arrays(_load_mat, savemat)
