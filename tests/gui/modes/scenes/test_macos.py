from PySide6.QtCore import Qt

from benchmarks.window.driver import RIGHT
from embr_engine.formats.exchange import instances_of


def test_ctrl_click_selects_though_it_arrives_as_a_right_click(paster, yard):
    selected = []
    paster.canvas.control_clicked.connect(selected.append)
    paster.click(paster.at(yard.cat), button=RIGHT, modifier=Qt.KeyboardModifier.MetaModifier)
    paster.settle()
    assert len(selected) == 1 and paster.editor.session.history.count() == 0
    paster.press("Del")
    paster.settle()
    assert yard.labels(instances_of(paster.on_disk())) == {"dog": "dog"}
