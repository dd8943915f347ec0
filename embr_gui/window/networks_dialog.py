"""Asking for a folder, or another name on the hub, for each network."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from embr_engine.base.errors import EmbrError
from embr_engine.networks.cues import DeepCues
from embr_engine.networks.weights import CONFIG, WEIGHTS, local_weights, normal_name
from embr_gui.widgets import dialogs
from embr_gui.widgets.text import plain_label

TITLES = {"sam": "SAM 2, which proposes masks", "dino": "DINOv2, which describes patches"}
DEFAULT = asdict(DeepCues())


class NetworksDialog(QDialog):
    def __init__(self, parent: QWidget, networks: DeepCues) -> None:
        super().__init__(parent)
        self.setWindowTitle("Networks")
        self.setMinimumWidth(560)
        self.boxes = {field: QLineEdit(placeholderText=DEFAULT[field]) for field in TITLES}
        self.verdicts = {field: plain_label(role="muted") for field in TITLES}
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.use = buttons.addButton("Use these", QDialogButtonBox.ButtonRole.AcceptRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        grid = QGridLayout(self)
        grid.setContentsMargins(18, 16, 18, 14)
        grid.setSizeConstraint(QGridLayout.SizeConstraint.SetMinimumSize)
        grid.setColumnMinimumWidth(0, 440)
        advice = (
            f"Give a name on the Hugging Face hub, or a folder with {CONFIG}\n"
            f"and {WEIGHTS}. Leave a box empty for the default network."
        )
        grid.addWidget(plain_label(advice), 0, 0, 1, 2)
        for field, box in self.boxes.items():
            name, row = getattr(networks, field), grid.rowCount()
            box.setText("" if name == DEFAULT[field] else name)
            box.setAccessibleName(TITLES[field])
            box.textChanged.connect(self._check)
            browse = QPushButton("Folder…", autoDefault=False)
            browse.clicked.connect(partial(self._browse, box))
            self.verdicts[field].setWordWrap(True)
            grid.setRowMinimumHeight(row, 6)
            grid.addWidget(plain_label(TITLES[field], "heading"), row + 1, 0, 1, 2)
            grid.addWidget(box, row + 2, 0)
            grid.addWidget(browse, row + 2, 1)
            grid.addWidget(self.verdicts[field], row + 3, 0, 1, 2)
        grid.addWidget(buttons, grid.rowCount(), 0, 1, 2)
        self.use.setDefault(True)
        self._check()

    @property
    def networks(self) -> DeepCues:
        names = {
            field: normal_name(box.text()) or DEFAULT[field] for field, box in self.boxes.items()
        }
        return DeepCues(**names)

    def _check(self) -> None:
        self.use.setEnabled(True)
        for field, name in asdict(self.networks).items():
            try:
                verdict = "On this computer." if local_weights(name) else "It will be downloaded."
            except EmbrError as error:
                verdict = str(error)
                self.use.setEnabled(False)
            self.verdicts[field].setText(verdict)

    def _browse(self, box: QLineEdit) -> None:
        if folder := dialogs.ask_folder(self, "The network’s folder", Path.home()):
            box.setText(str(folder))


def ask_networks(parent: QWidget, networks: DeepCues) -> DeepCues | None:
    dialog = NetworksDialog(parent, networks)
    chosen = dialog.networks if dialog.exec() == QDialog.DialogCode.Accepted else None
    dialog.deleteLater()
    return chosen
