"""The choice between classic and deep cues, and what the window says of them."""

import logging
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

from PySide6.QtCore import QObject, QSettings, QTimer, Signal, Slot
from PySide6.QtWidgets import QMenu, QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.networks.cues import CUE_KINDS, DeepCues, default_kind, kind_of
from embr_engine.networks.runtime import DEVICE_LOG, ask_for_device, asked_device
from embr_engine.project.objects import PoseObject
from embr_gui.jobs.encoding import FAMILIES, Download
from embr_gui.jobs.requests import NO_OVERRIDES
from embr_gui.state.editor import Editor
from embr_gui.state.encoder import Encoder
from embr_gui.state.search import SearchController
from embr_gui.widgets.actions import as_alternatives, key_name, make_action
from embr_gui.widgets.controls import StatusButton
from embr_gui.widgets.notices import Notices, Offers
from embr_gui.window import networks_dialog

TOPIC, DOWNLOAD_TOPIC, DEVICE_TOPIC = "cues", "download", "device"
_ACTIVITIES = {"fetching": "fetching the networks…", "loading": "loading the networks…"}


class _Relay(logging.Handler):
    def __init__(self, send: Callable[[str], None]) -> None:
        super().__init__()
        self._send = send

    def emit(self, record: logging.LogRecord) -> None:
        self._send(record.getMessage())


class CueSwitch(QObject):
    """The user's own choice is remembered. A flag or a failure holds for this run only."""

    _gpu_failed = Signal(str)  # from any thread

    def __init__(
        self,
        window: QWidget,
        editor: Editor,
        search: SearchController,
        encoder: Encoder,
        notices: Notices,
        settings: QSettings,
    ) -> None:
        super().__init__(window)
        self._window, self._editor = window, editor
        self._search, self._encoder = search, encoder
        self._notices, self._settings = notices, settings
        self._downloading = ""
        self._kinds = as_alternatives(
            [
                make_action(self, f"{kind.title()} cues", partial(self.choose, kind))
                for kind in CUE_KINDS
            ]
        )
        self._redo = make_action(self, "Solve again with these cues", self._solve_again)
        self.menu = QMenu("Cues", window)
        self.menu.addActions(self._kinds)
        self.menu.addSeparator()
        self.menu.addActions([self._redo, make_action(self, "Networks…", self._ask_networks)])
        self._cpu_only = make_action(self, "Run the networks on the CPU only", self._switch_device)
        self._cpu_only.setCheckable(True)
        self.menu.addAction(self._cpu_only)
        if not os.environ.get("EMBR_DEVICE") and settings.value("cues/device") == "cpu":
            ask_for_device("cpu")
        self._cpu_only.setChecked(asked_device() == "cpu")
        self._gpu_failed.connect(self._explain_gpu)
        DEVICE_LOG.addHandler(relay := _Relay(self._gpu_failed.emit))
        self.destroyed.connect(lambda: DEVICE_LOG.removeHandler(relay))
        self._editor.cues_changed.connect(self._show)
        self._editor.changed.connect(self._show)
        encoder.downloading.connect(self._show_download)
        encoder.networks_failed.connect(self._explain_failure)
        encoder.photo_failed.connect(self._explain_photo)
        self.indicator = StatusButton(self.menu)
        # An edit sends several of these, and only the state after the last one is worth showing.
        soon = QTimer(self, singleShot=True, interval=0)
        soon.timeout.connect(self._show_indicator)
        for signal in (editor.changed, search.changed, encoder.changed):
            signal.connect(soon.start)
        soon.start()
        self.preset()

    def preset(self, kind: str = "", sam: str = "", dino: str = "") -> None:
        """What the command line asks for, and for the rest what is remembered."""
        names = {"sam": sam, "dino": dino}
        networks = self._editor.depths.networks = DeepCues(
            **{
                field: names[field] or str(self._settings.value(f"cues/{field}") or default)
                for field, default in asdict(DeepCues()).items()
            }
        )
        kind = kind or str(self._settings.value("cues/kind"))
        kind = kind if kind in CUE_KINDS else default_kind()
        self._editor.set_cues(networks if kind == "deep" else None)

    def choose(self, kind: str, solves_again: bool = True) -> None:
        editor = self._editor
        self._notices.withdraw(TOPIC)
        self._settings.setValue("cues/kind", kind)
        if editor.set_cues(editor.depths.networks if kind == "deep" else None, solves_again):
            self._notices.show_news(
                f"Only the selected object is solved again with {kind} cues. "
                f"{key_name('Ctrl+Z')} undoes that.",
                topic=TOPIC,
            )
        elif kind != kind_of(editor.wanted_cues):
            self._notices.show_news("The current model works only with classic cues.", topic=TOPIC)

    def _ask_networks(self) -> None:
        depths = self._editor.depths
        if networks := networks_dialog.ask_networks(self._window, depths.networks):
            depths.networks = networks
            for field, default in asdict(DeepCues()).items():
                name = getattr(networks, field)
                self._settings.setValue(f"cues/{field}", "" if name == default else name)
            self.choose("deep")

    def _switch_device(self) -> None:
        self._choose_device("auto" if asked_device() == "cpu" else "cpu")

    def _choose_device(self, name: str) -> None:
        ask_for_device(name)
        self._settings.setValue("cues/device", name)
        self._cpu_only.setChecked(name == "cpu")

    @Slot(str)
    def _explain_gpu(self, message: str) -> None:
        offer: Offers = {"Always use the CPU": partial(self._choose_device, "cpu")}
        self._notices.show_error(message, offer, DEVICE_TOPIC)

    def _solve_again(self) -> None:
        self._editor.override(
            f"Solve again with {kind_of(self._editor.wanted_cues)} cues", NO_OVERRIDES
        )

    def _show(self) -> None:
        editor = self._editor
        self._kinds[CUE_KINDS.index(kind_of(editor.depths.cues))].setChecked(True)
        self._redo.setEnabled(stored_kind(editor) not in (None, kind_of(editor.wanted_cues)))

    def _show_indicator(self) -> None:
        editor = self._editor
        text = describe_cues(editor, self._search, self._encoder) if editor.task.networks else ""
        self.indicator.show_text(text, explain_cues(editor))

    def _show_download(self, download: Download | None) -> None:
        if download is None:
            self._notices.withdraw(DOWNLOAD_TOPIC)
        elif download.name == self._downloading:
            self._notices.reword(DOWNLOAD_TOPIC, describe_download(download))
        else:
            offer = {"Cancel the download": self._cancel_download}
            self._notices.show_news(describe_download(download), offer, DOWNLOAD_TOPIC)
        self._downloading = download.name if download else ""

    def _cancel_download(self) -> None:
        self.choose("classic", solves_again=False)
        self._notices.show_news(
            "Download cancelled. EMBR is using the classic cues instead.", topic=TOPIC
        )

    def _explain_failure(self, error: Exception) -> None:
        offers: Offers = {
            "Try again": partial(self.choose, "deep"),
            "Networks…": self._ask_networks,
            "Stay with classic cues": partial(self.choose, "classic"),
        }
        self._notices.show_error(
            f"{_cause(error)} EMBR is using the classic cues instead.", offers, TOPIC
        )

    def _explain_photo(self, error: Exception) -> None:
        self._notices.show_error(
            f"{_cause(error)} This photo uses the classic cues instead.", topic=TOPIC
        )


def _cause(error: Exception) -> str:
    text = str(error)
    if not isinstance(error, EmbrError):
        text = f"The networks failed: {type(error).__name__}: {text}"
    return text.rstrip(". ") + "."


def stored_kind(editor: Editor) -> str | None:
    """The cues that made the selected object's stored answer. None if people made it."""
    item = editor.item
    if item is None or item.state == "pending" or item.risk is None or editor.problem_key is None:
        return None
    # An imported pose has a risk too, once it has been rated.
    is_imported = isinstance(item, PoseObject) and item.start and item.points == item.start
    return None if is_imported else item.cues


def describe_cues(editor: Editor, search: SearchController, encoder: Encoder) -> str:
    """Which cues made the result on show, and what is yet to come."""
    gallery = search.gallery
    problem_key = gallery.search_result.problem_key if gallery else editor.problem_key
    cards = kind_of(problem_key.model.cues if problem_key else encoder.present_cues)
    stored = stored_kind(editor)
    if stored not in (None, cards):
        return f"Stored: {stored} cues  ·  candidates: {cards}"
    text = (
        f"{cards.title()} cues{', zoomed' if problem_key and problem_key.depth.is_zoomed else ''}"
    )
    activity = encoder.doing.activity if encoder.doing else ""
    is_awaited = (
        editor.problem_key in editor.unfinished_problem_keys() if problem_key else editor.session
    )
    if cards == "classic" and editor.wanted_cues and is_awaited and not encoder.has_failed:
        return f"{text}  ·  {_ACTIVITIES.get(activity, 'deep ones are coming…')}"
    return f"{text}  ·  zooming in…" if activity == "zooming" and is_awaited else text


def explain_cues(editor: Editor) -> str:
    lines = [
        "Classic cues are colour and texture; deep cues come from neural networks.",
        "Click to switch.",
    ]
    lines += [f"{FAMILIES[field]}: {name}" for field, name in editor.wanted_model.networks.items()]
    return "\n".join(lines)


def describe_download(download: Download) -> str:
    amount = f": {download.done / 1e6:,.0f} of {download.total / 1e6:,.0f} MB"
    return (
        f"Downloading {download.name} for the deep cues{amount if download.total else '…'}\n"
        "They find a whole object from one click. Meanwhile you can work with the classic cues, "
        "which go by colour and do best with strokes."
    )
