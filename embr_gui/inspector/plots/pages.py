"""The pages of plots."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QWidget

from embr_gui.canvas.canvas import Canvas
from embr_gui.inspector.context import InspectorContext
from embr_gui.inspector.layers import Marginals
from embr_gui.inspector.page import Exportable, Page
from embr_gui.inspector.plots.estimates import Entropy, Partition, Reliability
from embr_gui.inspector.plots.figure import Figure
from embr_gui.inspector.plots.matrix import LossMatrix
from embr_gui.inspector.plots.plane import WinnerPlane
from embr_gui.inspector.plots.scatter import CandidateMap
from embr_gui.inspector.plots.series import AccuracyCurves, Distances, Reach, Scores

DECISION = ((LossMatrix, 11), (CandidateMap, 9), (WinnerPlane, 10))
SEARCH = ((Scores, 9), (Distances, 9), (Reach, 9), (AccuracyCurves, 11))
ESTIMATES = ((Entropy, 10), (Partition, 10), (Reliability, 10))


class PlotPage(Page):
    def __init__(
        self,
        context: InspectorContext,
        kinds: Sequence[tuple[type[Figure], int]],
        export: Callable[[Exportable], None],
        before: Sequence[tuple[QWidget, int]] = (),
    ) -> None:
        super().__init__(context.themes)
        parts = [(kind(context), share) for kind, share in kinds]
        self._figures = [figure for figure, _ in parts]
        self.lay_out([*before, *parts])
        for figure in self._figures:
            figure.export_wanted.connect(export)

    def show_hover(self) -> None:
        for figure in self._figures:
            figure.viewport().update()

    def shut_down(self) -> None:
        """A plot that is still open when Python exits can crash it."""
        self.rest()
        for figure in self._figures:
            figure.close()


class EstimatesPage(PlotPage):
    def __init__(
        self, context: InspectorContext, canvas: Canvas, export: Callable[[Exportable], None]
    ) -> None:
        marginals = Marginals(context, canvas)
        super().__init__(context, ESTIMATES, export, [(marginals, 9)])
        self.marginals = marginals
