"""Lists of class names, however they were saved."""

import numpy as np
import pytest

from embr_engine.base.errors import EmbrError
from tests.engine.formats.round_trips import Trip, blocks

COLOURS = blocks((250, 50, 83), (61, 245, 61))
NUMBERS, IDS = blocks(1, 2), blocks(300, 301, dtype=np.uint16)


@pytest.mark.parametrize(
    ("name", "text", "picture"),
    [
        ("class_dict.csv", "B,Name,R,G\n83,café,250,50\n61,leaf,61,245\n", COLOURS),
        ("class_dict.csv", ",id,name,r,g,b\n,7,café,250.0,50,83\n,8,leaf,61,245,61\n", COLOURS),
        ("CLASS_DICT.CSV", "café,250,50,83\nleaf,61,245,61\n", COLOURS),
        ("LabelMap.TXT", "café:250,50,83::\nleaf:61,245,61::\n", COLOURS),
        (
            "_classes.csv",
            "Plot 4, May\n\nClass;Pixel Value;Note\ncafé;1,0;a, b\nleaf;2,0;\n",
            NUMBERS,
        ),
        ("_classes.csv", "Wert,Klasse\n1,café\n2,leaf\n", NUMBERS),
        ("Instance-Classes.csv", "sep=;\nclass;id;file\ncafé;300;a.png\nleaf;301;a.png\n", IDS),
    ],
)
def test_columns_go_by_their_headings_and_files_by_any_letter_case(tmp_path, name, text, picture):
    trip = Trip(tmp_path)
    assert not trip.bring({name: text, "a.png": picture}).problems
    assert trip.found() == [("café", 64), ("leaf", 64)]


def test_yolos_list_is_found_in_any_letter_case(tmp_path):
    trip = Trip(tmp_path)
    trip.bring({"Classes.TXT": "café\nleaf\n", "labels/a.txt": "1 .5 .5 .2 .2"})
    assert trip.found()[0][0] == "leaf"


def test_a_faulty_first_row_is_not_taken_for_the_heading(tmp_path):
    with pytest.raises(EmbrError, match="line 2"):
        Trip(tmp_path).bring({"_classes.csv": "value,class\nx,café\n2,leaf\n", "a.png": NUMBERS})
