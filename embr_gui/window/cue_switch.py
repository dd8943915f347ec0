"""The choice between classic and deep cues, what is remembered of it, and falling back."""

from dataclasses import asdict
from functools import partial

from PySide6.QtCore import QObject, QSettings
from PySide6.QtWidgets import QApplication, QMenu, QWidget

from embr_engine.base.errors import EmbrError
from embr_engine.networks import cues as cue_choice
from embr_engine.networks.cues import CUE_KINDS, DeepCues, kind_of
from embr_gui.jobs.encoding import Download
from embr_gui.jobs.requests import NO_OVERRIDES
from embr_gui.state.app_state import AppState
from embr_gui.widgets.actions import as_alternatives, key_name, make_action
from embr_gui.widgets.notices import Notices, Offers
from embr_gui.window import networks_dialog
from embr_gui.window.cue_wording import describe_download, stored_kind

TOPIC, DOWNLOAD_TOPIC = "cues", "download"
INSTALL_COMMAND = cue_choice.INSTALL_ADVICE.rpartition("run: ")[2]


class CueSwitch(QObject):
    """The user's own choice is remembered. A flag or a failure holds for this run only."""

    def __init__(
        self, window: QWidget, app: AppState, notices: Notices, settings: QSettings
    ) -> None:
        super().__init__(window)
        self._window, self._editor = window, app.editor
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
        self._editor.cues_changed.connect(self._show)
        self._editor.changed.connect(self._show)
        app.encoder.downloading.connect(self._show_download)
        app.encoder.networks_failed.connect(self._explain_failure)
        app.encoder.photo_failed.connect(self._explain_photo)
        self.preset()

    def preset(self, kind: str = "", sam: str = "", dino: str = "") -> None:
        """What the command line asks for, and for the rest what is remembered."""
        names = {"sam": sam, "dino": dino}
        networks = self._editor.depths.networks = DeepCues(
            **{
                field: names[field] or str(self._settings.value(f"cues/{field}") or usual)
                for field, usual in asdict(DeepCues()).items()
            }
        )
        kind = kind or str(self._settings.value("cues/kind"))
        kind = kind if kind in CUE_KINDS else cue_choice.default_kind()
        self._editor.set_cues(networks if kind == "deep" and cue_choice.is_installed() else None)

    def choose(self, kind: str, solves_again: bool = True) -> None:
        editor = self._editor
        self._notices.withdraw(TOPIC)
        if kind == "deep" and not cue_choice.is_installed():
            self._show()
            copy = partial(QApplication.clipboard().setText, INSTALL_COMMAND)
            self._notices.show_news(cue_choice.INSTALL_ADVICE, {"Copy the command": copy}, TOPIC)
            return
        self._settings.setValue("cues/kind", kind)
        if editor.set_cues(editor.depths.networks if kind == "deep" else None, solves_again):
            self._notices.show_news(
                f"Only the selected object is solved again with {kind} cues. "
                f"{key_name('Ctrl+Z')} undoes that.",
                topic=TOPIC,
            )
        elif kind != kind_of(editor.wanted_cues):
            self._notices.show_news("The model in use has classic cues only.", topic=TOPIC)

    def _ask_networks(self) -> None:
        depths = self._editor.depths
        if not cue_choice.is_installed():
            self.choose("deep")
        elif networks := networks_dialog.ask_networks(self._window, depths.networks):
            depths.networks = networks
            for field, usual in asdict(DeepCues()).items():
                name = getattr(networks, field)
                self._settings.setValue(f"cues/{field}", "" if name == usual else name)
            self.choose("deep")

    def _solve_again(self) -> None:
        self._editor.wish(
            f"Solve again with {kind_of(self._editor.wanted_cues)} cues", NO_OVERRIDES
        )

    def _show(self) -> None:
        editor = self._editor
        self._kinds[CUE_KINDS.index(kind_of(editor.depths.cues))].setChecked(True)
        self._redo.setEnabled(stored_kind(editor) not in (None, kind_of(editor.wanted_cues)))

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
        self._notices.show_news("Download cancelled. Going on with the classic cues.", topic=TOPIC)

    def _explain_failure(self, error: Exception) -> None:
        offers: Offers = {
            "Try again": partial(self.choose, "deep"),
            "Networks…": self._ask_networks,
            "Keep to classic": partial(self.choose, "classic"),
        }
        self._notices.show_error(f"{_cause(error)} Going on with the classic cues.", offers, TOPIC)

    def _explain_photo(self, error: Exception) -> None:
        self._notices.show_error(f"{_cause(error)} The classic cues stand in here.", topic=TOPIC)


def _cause(error: Exception) -> str:
    text = str(error)
    if not isinstance(error, EmbrError):
        text = f"The networks failed: {type(error).__name__}: {text}"
    return text.rstrip(". ") + "."
