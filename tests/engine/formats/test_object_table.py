import csv

from embr_engine.imaging.pixel_mask import PixelMask
from tests.engine.formats.round_trips import Trip, blocks
from tests.engine.formats.samples import VOC_XML


def test_each_object_is_measured_and_names_stay_text(tmp_path):
    trip = Trip(tmp_path, "-a.jpg")
    trip.bring({"-a.xml": VOC_XML})
    trip.add("=é", PixelMask.from_array(blocks(1, 0, 1, 1) > 0))
    trip.export("csv")
    with (trip.out / "objects.csv").open(encoding="utf-8-sig", newline="") as file:
        heading, box, _, mask = (",".join(row[:11]) for row in csv.reader(file))
    assert heading == "photo,id,class,kind,area,left,top,width,height,centroid_x,centroid_y"
    assert box == "'-a.jpg,1,person,box,200,2,1,10,20,7,11"
    assert mask == "'-a.jpg,3,'=é,mask,192,0,8,32,8,17.333,12"
