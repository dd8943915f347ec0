import io
import struct

import numpy as np
import pytest
from scipy.io import savemat

from embr_engine.formats.matlab import read_variables


def saved(variables, **options):
    savemat(file := io.BytesIO(), variables, **options)
    return file.getvalue()


@pytest.mark.parametrize("is_compressed", [False, True])
def test_only_the_wanted_variables_are_read_and_the_rest_may_be_of_any_kind(is_compressed):
    wanted = {"sides": [1.5, 2], "name": "cat", "cells": np.array([1, "a", []], object)}
    data = saved({"other": 1j, "model": wanted}, do_compression=is_compressed)
    read = read_variables(data, ["model"], 1, simplify_cells=True)
    assert "other" not in read and read["model"]["sides"].tolist() == [1.5, 2]
    assert read["model"]["name"] == "cat" and read["model"]["cells"][:2].tolist() == [1, "a"]


def test_a_tag_of_an_unknown_type_is_refused_where_scipy_would_crash():
    tag = struct.pack("<II", 9, 24)  # three doubles
    damaged = saved({"a": np.ones(3)}).replace(tag, struct.pack("<II", 8, 24))
    with pytest.raises(KeyError):
        read_variables(damaged, ["a"], 1)


def test_a_variable_is_not_unpacked_past_the_limit():
    with pytest.raises(ValueError, match="too large"):
        read_variables(saved({"a": np.zeros(200_000)}, do_compression=True), ["a"], 1)
