"""Small files as other tools write them, for 40×30 photos."""

from embr_engine.formats import brush_rle
from tests.engine.formats.round_trips import blocks, square

VOC_XML = """<annotation verified="yes">
  <folder>old</folder><filename>a.jpg</filename><owner><name>lab</name></owner>
  <size><width>40</width><height>30</height><depth>3</depth></size>
  <object>
    <part><name>head</name>
      <bndbox><xmin>4</xmin><ymin>4</ymin><xmax>6</xmax><ymax>6</ymax></bndbox></part>
    <name>person</name><pose>Left</pose><truncated>0</truncated><difficult>1</difficult>
    <bndbox><xmin>3</xmin><ymin>2</ymin><xmax>12</xmax><ymax>21</ymax></bndbox>
  </object>
  <object>
    <name>R&amp;D</name><serial>007</serial>
    <bndbox><ymax>30</ymax><xmax>40</xmax><ymin>11</ymin><xmin>21</xmin></bndbox>
  </object>
  <segmented>0</segmented>
</annotation>"""

LABELMAP = """# label:color_rgb:parts:actions
aphid:250,50,83:leg,wing:
background:0,0,0::
leaf: young:61,245,61::
"""


def panoptic():
    segments = [
        {"id": 70001, "category_id": 9, "iscrowd": 1, "bbox": [8, 8, 8, 8], "area": 64, "x": [1]},
        {"id": 5, "category_id": 4, "iscrowd": 0, "bbox": [0, 8, 8, 8], "area": 64},
    ]
    content = {
        "licenses": [{"id": 2, "name": "CC0"}],
        "images": [{"id": 77, "file_name": "a.jpg", "width": 40, "height": 30, "license": 2}],
        "annotations": [{"image_id": 77, "file_name": "a.png", "segments_info": segments}],
        "categories": [
            {"id": 4, "name": "ball", "isthing": 1},
            {"id": 9, "name": "grass", "isthing": 0, "color": [1, 2, 3]},
        ],
    }
    return {"panoptic_val.json": content, "panoptic_val/a.png": blocks((5, 0, 0), (113, 17, 1))}


def isat_polygon(category, group, layer, left, top, side):
    right, bottom = left + side, top + side
    return {
        "category": category,
        "group": group,
        "segmentation": [[left, top], [right, top], [right, bottom], [left, bottom]],
        "area": side**2,
        "layer": layer,
        "bbox": [left, top, right, bottom],
        "iscrowd": 0,
        "note": "",
    }


def isat():
    info = {"description": "ISAT", "folder": "D:/x", "name": "a.jpg", "width": 40, "height": 30}
    objects = [
        isat_polygon("fence", 2, 1.0, 0, 0, 4) | {"note": "rusty", "extra": 1},
        isat_polygon("leaf", 1, 2.0, 10, 10, 10),
        isat_polygon("fence", 2, 3.0, 30, 0, 4),
        isat_polygon("__background__", 3, 4.0, 12, 12, 2),
        isat_polygon("leaf", 0, 5.0, 0, 20, 3),
        isat_polygon("leaf", 0, 6.0, 5, 20, 3),
    ]
    settings = "label:\n- {color: '#000000', name: __background__}\n"
    settings += (
        "- {color: '#d63027', name: leaf}\n- {color: '#2454c8', name: fence}\nlanguage: en\n"
    )
    return {"a.json": {"info": info | {"note": "dusk"}, "objects": objects}, "isat.yaml": settings}


def studio_result(name, kind, value, control="label"):
    start = {"id": name, "from_name": control, "to_name": "img", "type": kind}
    return start | {"original_width": 40, "original_height": 30, "value": value}


def label_studio():
    box = {"x": 10, "y": 20, "width": 25, "height": 50, "rotation": 0}
    turned = {"x": 50, "y": 0, "width": 25, "height": 20, "rotation": 90}
    rle = brush_rle.encode(square(3, 5), (30, 40))
    points = [[0, 0], [50, 0], [50, 100]]
    results = [
        studio_result("r1", "rectanglelabels", box | {"rectanglelabels": ["door"]}),
        studio_result("r2", "rectangle", turned, "box"),
        studio_result("r2", "labels", turned | {"labels": ["ship"]}, "names"),
        studio_result("r1", "choices", box | {"choices": ["open"]}, "state"),
        studio_result("p", "polygonlabels", {"points": points, "polygonlabels": ["roof"]}, "poly"),
        studio_result(
            "k", "keypointlabels", {"x": 5, "y": 10, "width": 1, "keypointlabels": ["eye"]}, "dot"
        ),
        studio_result("b", "brushlabels", {"format": "rle", "rle": rle, "brushlabels": ["x"]}, "b"),
        {"from_name": "sky", "to_name": "img", "type": "choices", "value": {"choices": ["clear"]}},
        {"from_id": "r1", "to_id": "p", "type": "relation", "direction": "right"},
    ]
    annotations = [
        {"id": 1, "result": results[:1]},
        {"id": 2, "completed_by": 3, "lead_time": 4.5, "result": results},
        {"id": 3, "was_cancelled": True, "result": []},
    ]
    data = {"img": "/data/upload/7/0badcafe-a.jpg", "site": 4}
    return [{"id": 12, "data": data, "annotations": annotations, "predictions": [8], "meta": {}}]


MOT_TRUTH = "1,3,2,4,10,12.50,1,2,0.25\n2,3,-3,5,10,12,0,2,1\n1,7,20,4,5,5,1,1,1.0\n"
