"""The pose mode's actions, tools and overlay, put together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from embr_engine.formats.coco_writer import save_photo_poses
from embr_engine.formats.exchange import Report
from embr_engine.imaging.skeleton import BODY
from embr_engine.networks.cues import DeepCues
from embr_engine.project.classes import PERSON_CLASS, palette_colour
from embr_engine.project.document import Document
from embr_engine.project.objects import Box, PoseObject
from embr_engine.tasks.poses.task import POSES, is_from_behind
from embr_engine.tasks.samples import pose_sample
from embr_engine.tasks.task import Model
from embr_gui.canvas.tool import BoxTool
from embr_gui.modes.base import Mode, ModeContext
from embr_gui.modes.poses.adapter import PoseAdapter
from embr_gui.modes.poses.edits import PoseEdits
from embr_gui.modes.poses.figures import SIDE_COLOURS, PoseCards, joint_name
from embr_gui.modes.poses.label_check import LabelCheck
from embr_gui.modes.poses.live import LivePose, problem_of
from embr_gui.modes.poses.overlay import PoseOverlay
from embr_gui.modes.poses.panel import SkeletonPanel
from embr_gui.modes.poses.people import PeopleFinder, RiskiestFirst, Suggestion
from embr_gui.modes.poses.placing import SKIP_KEY, Placer, Target
from embr_gui.modes.poses.skeletons import Skeletons
from embr_gui.modes.poses.tools import JointTool, LimbTool, limbs_of
from embr_gui.panels.mode import Wording
from embr_gui.widgets import dialogs
from embr_gui.widgets.actions import as_switch, key_name, make_action
from embr_gui.widgets.controls import Legend, row_of
from embr_gui.widgets.text import plain_label
from embr_gui.widgets.theme import Themes

PREPARING = "Preparing the pose solver. The very first time, this can take a minute."
FACING = (
    "This model assumes that people face the camera. For someone seen from behind, "
    "swap left and right (X)."
)
WORDING = Wording(
    title="Poses",
    noun="pose",
    invitation="Drag a box around a person, or press P to find people.\n\n"
    "Candidate poses appear here.",
    no_objects="A box around a person starts a pose.",
    welcome="A sample. Drag a joint to pin it, drag a slider, or drop in a photo.",
    mouse=(
        ("Drag a joint", "Pin it there"),
        ("Click a joint", "Pin or unpin it"),
        ("Right click a joint", "Visible, hidden, unlabelled"),
        ("Drag elsewhere", "Box a person"),
        ("Right click a card", "Take one of its limbs"),
    ),
)
LEARNED_WORDING = replace(
    WORDING,
    invitation="Drag a box around one, or press P to find all.\n\nCandidate poses appear here.",
    no_objects="A box starts a pose.",
    mouse=(*WORDING.mouse[:3], ("Drag elsewhere", "Box another"), *WORDING.mouse[4:]),
)
BY_HAND_WORDING = replace(
    WORDING,
    invitation="Candidate poses appear here once the class is learned.",
    no_objects="A click on its first joint starts a pose.",
    mouse=(
        ("Click", "Place the next joint"),
        ("Right click", "Place it as hidden"),
        ("Drag a joint", "Move it"),
        ("Right click a joint", "Visible, hidden, unlabelled"),
    ),
)


class PoseMode(Mode):
    task = POSES
    adapter = PoseAdapter()
    wording = WORDING
    sample = pose_sample()
    has_tracks = True
    overlay: PoseOverlay

    def __init__(self, context: ModeContext) -> None:
        super().__init__(context)
        app, canvas, commands, notices = self._app, self._canvas, context.commands, self._notices
        self.live = LivePose(app.editor, app.search, app.solver, app.workers.solver)
        self.edits = edits = PoseEdits(app.editor, commands.objects, self.live)
        self.placer = placer = Placer(app.editor, commands.objects, edits)
        self.skeletons = Skeletons(context, placer)
        self._finder = PeopleFinder(app, edits, placer, notices)
        self._riskiest_first = RiskiestFirst(app)
        self.label_check = LabelCheck(app, commands, notices)
        self.overlay = PoseOverlay(app.editor, app.search, canvas, self.live)
        self.cards = PoseCards()
        self.facing = plain_label("facing you", "muted")
        self.tool_options = self._make_side_key(context.themes)
        self._make_tools()
        self.view_actions = self._make_view_actions()
        action = partial(make_action, self)
        tip = "Proposes a pose for each person, or each learned animal, that has none."
        find = action("Find people", self._finder.start, "P", icon="people", tip=tip)
        tip = "For someone seen from behind, or labels that have the sides wrong."
        swap = action("Swap left and right", edits.swap_sides, "X", icon="swap", tip=tip)
        unpin = action("Unpin all joints", edits.unpin_all, "Ctrl+Backspace")
        save = action("Save poses…", self._ask_to_save, "Ctrl+Shift+S")
        skip = action("Skip the next joint", placer.skip, SKIP_KEY)
        self.option_actions = [find, swap, unpin, skip]
        self.folder_actions = skeleton_actions = self._make_skeleton_actions()
        self.gallery_header = self.panel = SkeletonPanel(
            context, self.live, placer, self.skeletons, skeleton_actions
        )
        self.file_actions = [
            save,
            self.model_action("Load a pose model", "Pose models (*.npz *.mat)"),
        ]
        self.review_actions = [
            action("Compare all labels with the candidates", self.label_check.rate_all)
        ]
        self.enable_if(lambda: self._editor.session, find, skip)
        self.enable_if(lambda: self._editor.item, swap, unpin, save)
        self.enable_if(lambda: app.workspace.store, *self.review_actions)
        self._suggestion = Suggestion(app.editor, app.search, app.encoder, edits, placer)
        app.encoder.is_spared = self._needs_no_networks
        app.editor.changed.connect(self._follow_class)
        placer.changed.connect(self.hint_changed)
        placer.changed.connect(canvas.update)
        commands.exchange.reported.connect(self._follow_import)
        app.search.changed.connect(self._show_facing)
        canvas.tool_changed.connect(self._show_advice)
        canvas.control_clicked.connect(self._select_at)

    @property
    def waiting(self) -> str:
        return PREPARING if self.task in self._app.solver.warming else ""

    @property
    def may_follow_pick(self) -> bool:
        return not ((item := self._editor.item_of(PoseObject)) and item.track)

    def hint(self) -> str:
        item, is_human = self._editor.item_of(PoseObject), self.wording is WORDING
        if target := self.placer.target:
            return self._placing_hint(target)
        if self._editor.is_suggesting:
            wrong = "person" if is_human else "one"
            return f"A suggestion, stored once you edit or accept it. Wrong {wrong}? Drag a box."
        if item is None and self._suggestion.sees_nobody:
            if not is_human:
                return "None was found on this photo. If one is there, drag a box around it."
            return "Nobody was found. Drag a box around a person, or draw a skeleton of your own."
        if item and item.crowd:
            return "A crowd has no joints. Drag a box to add one of its people."
        if item and item.follows_track:
            return (
                "Tracked. Drag a joint or choose a card to correct it, and the other frames follow."
            )
        if item and item.track:
            return "The track passes through this pose. Shift+G releases it."
        if item and not self._editor.follows_pick:
            return "Drag a joint: only that one moves. Right click it: hidden, unlabelled."
        return "" if is_human else "Drag a joint to pin it, or a box around another. N: by hand."

    def _placing_hint(self, target: Target) -> str:
        pose, joint, is_new = target
        name = joint_name(pose, joint)
        if is_new and self._editor.objects:
            if (document := self._editor.document) and document.status == "accepted":
                return (
                    f"Accepted. {key_name('Ctrl+L')} learns from such frames, and labels the rest."
                )
            return f"Enter accepts the photo. For another “{pose.label}”, click its {name}."
        place = f"({joint + 1} of {len(pose.points)})"
        undo = f" {key_name('Ctrl+Z')} takes one back." * (not is_new)
        return (
            f"Click the {name} {place}, or right click if it is hidden. {SKIP_KEY} skips it.{undo}"
        )

    def card_choices(self, card: int) -> Mapping[str, Callable[[], None]]:
        gallery = self.live.gallery
        if gallery is None:
            return {}
        return {
            f"Take its {limb}": partial(self._take_limb, gallery.search_result, limb, card)
            for limb in limbs_of(gallery)
        }

    def check_model(self, model: Model) -> str:
        own = model.with_cues(DeepCues())
        can_tell = own.cues and own.cues.dino == DeepCues.dino
        return FACING if own.parameters.image_sides_only and not can_tell else ""

    def sample_objects(self, document: Document) -> Document:
        """They are people, whichever class is being labelled in the folder."""
        for box in self.sample.boxes:
            person = PoseObject.blank(0, PERSON_CLASS, palette_colour(document.next_id()), BODY)
            document = document.with_object(self.edits.boxed(document, box, like=person))
        return document

    def _make_tools(self) -> None:
        def add_person(box: Box) -> None:
            self._notices.guard(partial(self.edits.add_people, "Box a person", [box]))

        def set_box(box: Box | None) -> None:
            if box:
                self._notices.guard(partial(self.edits.set_box, box))

        editor, placer = self._editor, self.placer
        joints = JointTool(editor, self.live, self.edits, placer, self.overlay, add_person)
        rebox = BoxTool("Drag a new box around the selected person. Pins stay.", set_box)
        self.set_tools(
            ("Joints", "J", "joint", joints),
            ("Take a limb", "L", "limb", LimbTool(self.live, self.edits)),
            ("Change the box", "R", "box", rebox),
        )

    def _make_skeleton_actions(self) -> tuple[QAction, QAction]:
        skeletons, action = self.skeletons, partial(make_action, self)
        tip = "For animals, hands or parts: name the joints of a class, or take them from a file."
        new = action("New skeleton…", skeletons.draw_new, tip=tip)
        tip = "Adds, renames, removes, joins or pairs the class’s joints in the whole folder."
        edit = action("Edit the skeleton…", skeletons.edit, tip=tip)
        self.enable_if(lambda: self._app.workspace.store and self._editor.session, new, edit)
        return new, edit

    @property
    def _pose_in_hand(self) -> PoseObject | None:
        return self._editor.item_of(PoseObject) or self.placer.next_pose

    def _needs_no_networks(self) -> bool:
        """They serve the model of people alone."""
        pose = self._pose_in_hand
        return bool(pose and not pose.skeleton.is_human)

    def _follow_class(self) -> None:
        if pose := self._pose_in_hand:
            own = LEARNED_WORDING if self.placer.has_model(pose) else BY_HAND_WORDING
            if (wording := WORDING if pose.skeleton.is_human else own) is not self.wording:
                self.wording = wording
                self.replaced.emit()

    def _make_view_actions(self) -> Sequence[QAction]:
        tip = "Shows in yellow how far the candidates scatter around each joint."
        spread = make_action(self, "Spread of each joint", None, "U", icon="doubt", tip=tip)
        marker = make_action(self, "Marker on the most doubtful joint", None, "Shift+U")
        return [as_switch(each, lambda _: self._show_advice(), True) for each in (spread, marker)]

    def _make_side_key(self, themes: Themes) -> QWidget:
        key = QWidget()
        sides = [(SIDE_COLOURS["left"], "left"), (SIDE_COLOURS["right"], "right")]
        legend = Legend(themes, lambda: sides)
        legend.setToolTip("Left and right are the body’s own")
        key.setLayout(row_of(legend, self.facing, margins=(10, 0, 4, 0), spacing=0))
        self.facing.setToolTip("If that is wrong, swap left and right (X).")
        self.facing.hide()
        return key

    def _show_advice(self) -> None:
        """The limb tool fills the same places with yellow of its own."""
        has_room = not isinstance(self._canvas.tool, LimbTool)
        spread, marker = (has_room and action.isChecked() for action in self.view_actions)
        self.overlay.shows_spread, self.overlay.shows_marker = spread, marker
        self._canvas.redraw_overlay()

    def _show_facing(self) -> None:
        if gallery := self.live.gallery:
            problem = problem_of(gallery)
            item, card = problem.item, gallery.answer
            if card is not None:
                item = item.model_copy(update=problem.answer(gallery.labelling(card)))
            self.facing.setText("facing away" if is_from_behind(item) else "facing you")
            self.facing.setVisible(problem.model.image_sides_only and item.start is None)

    def _follow_import(self, report: Report) -> None:
        if report.action == "Imported" and report.poses:
            if report.poses == report.objects:
                self._editor.set_kind(POSES.kind)
            self.label_check.start()

    def _take_limb(self, search_result: object, limb: str, card: int) -> None:
        """Unless the cards were replaced while the menu was open."""
        gallery = self.live.gallery
        if gallery and gallery.search_result is search_result:
            self.edits.take_limb(limb, card)

    def _ask_to_save(self) -> None:
        write = partial(save_photo_poses, classes=self._app.workspace.classes)
        self.ask_to_save("Save poses", "keypoints.json", dialogs.COCO, write)

    def _select_at(self, point: QPointF) -> None:
        """The smallest of the other people whose box holds the point."""
        view, hits = self._canvas.view, []
        for item in self.overlay.drawing.others:
            left, top, right, bottom = item.extent((view.photo_height, view.photo_width))
            if QRectF(left, top, right - left, bottom - top).contains(point):
                hits.append(((right - left) * (bottom - top), item.id))
        if hits:
            self._editor.select(min(hits)[1])
