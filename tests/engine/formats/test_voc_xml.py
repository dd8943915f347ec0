from xml.etree import ElementTree

import numpy as np
import pytest

from tests.engine.formats.round_trips import Trip, square
from tests.engine.formats.samples import VOC_XML

CVAT = """<annotation><filename>a.jpg</filename><object><name>ship</name><occluded>1</occluded>
<bndbox><xmin>10.0</xmin><ymin>10.0</ymin><xmax>30.0</xmax><ymax>20.0</ymax></bndbox><attributes>
<attribute><name>rotation</name><value>90.0</value></attribute>
<attribute><name>track_id</name><value>0</value></attribute>
<attribute><name>moored</name><value>False</value></attribute>
</attributes></object></annotation>"""


def canonical(text):
    return ElementTree.canonicalize(text, strip_text=True)


def test_boxes_count_from_one_and_a_part_is_no_object(tmp_path):
    trip = Trip(tmp_path)
    assert not trip.bring({"a.xml": VOC_XML}).problems
    assert trip.found() == [("person", ((2, 1), (12, 21))), ("R&D", ((20, 10), (40, 30)))]
    assert trip.document().objects[0].attributes == {"pose": "Left", "difficult": True}


def test_a_set_comes_back_whole_and_an_edit_changes_only_itself(tmp_path):
    trip = Trip(tmp_path, "JPEGImages/a.jpg")
    lists = {"ImageSets/Main/val.txt": "a\ngone\n", "ImageSets/Main/person_val.txt": "a  1\n"}
    trip.bring({"Annotations/a.xml": VOC_XML} | lists, "Annotations")
    assert trip.document().split == "val"
    trip.export("voc-xml")
    assert canonical(trip.text("Annotations/a.xml")) == canonical(VOC_XML)
    assert [trip.text(name) for name in lists] == ["a\n", "a  1\n"]
    trip.edit(1, parts=(((2, 1), (15, 21)),), attributes={"pose": "Left"})
    trip.export("voc-xml")
    edited = VOC_XML.replace("<xmax>12", "<xmax>15").replace("<difficult>1", "<difficult>0")
    assert canonical(trip.text("Annotations/a.xml")) == canonical(edited)


def test_cvat_has_rotations_tracks_and_boxes_from_zero(tmp_path):
    trip = Trip(tmp_path)
    trip.bring({"a.xml": CVAT})
    (ship,) = trip.document().objects
    assert ship.parts[0] == ((25, 5), (25, 25), (15, 25), (15, 5))
    assert (ship.track, ship.attributes) == (1, {"occluded": True, "moored": False})
    trip.edit(1, parts=(tuple(map(tuple, np.add(ship.parts[0], (1.0, 0)).tolist())),))
    trip.export("voc-xml")
    moved = CVAT.replace("<xmin>10", "<xmin>11").replace("<xmax>30", "<xmax>31")
    assert canonical(trip.text("Annotations/a.xml")) == canonical(moved)


def test_a_mask_is_written_as_its_box_and_read_again(tmp_path):
    trip, again = Trip(tmp_path), Trip(tmp_path / "again")
    trip.add("<cup>", square(0, 5), attributes={"chips": 2})
    assert trip.export("voc-xml").notes["Masks and polygons written as the box around them"] == 1
    again.bring({"renamed.xml": trip.text("Annotations/a.xml")})
    assert again.found() == [("<cup>", ((0, 5), (4, 9)))]
    assert again.document().objects[0].attributes == {"chips": 2}


def test_a_faulty_object_costs_only_itself(tmp_path):
    trip = Trip(tmp_path)
    (problem,) = trip.bring({"a.xml": VOC_XML.replace("<xmax>12", "<xmax>wide")}).problems
    assert "object 1" in problem and "'wide'" in problem
    assert [label for label, _ in trip.found()] == ["R&D"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('<!DOCTYPE annotation [<!ENTITY e "x">]>' + VOC_XML, "DOCTYPE"),
        (VOC_XML[:300], "cut short"),
        (VOC_XML.replace("<width>40", "<width>80"), "made at 80×30"),
        ("<annotation>" + "<a>" * 5000 + "</a>" * 5000 + "</annotation>", "too deeply"),
    ],
    ids=["entities", "short", "size", "deep"],
)
def test_a_bad_file_is_refused(tmp_path, text, said):
    (problem,) = Trip(tmp_path).bring({"a.xml": text}).problems
    assert said in problem and "a.xml" in problem
