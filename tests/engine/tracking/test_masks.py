from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from embr_engine.base.errors import EmbrError
from embr_engine.base.record import UnreadableError
from embr_engine.imaging.pixel_mask import PixelMask
from embr_engine.project.document import Document
from embr_engine.project.objects import MaskObject, ShapeObject
from embr_engine.project.review import accept
from embr_engine.tracking.chain import ABSENT, States, choose_path
from embr_engine.tracking.edges import snapped
from embr_engine.tracking.editing import join_tracks, split_track, swap_tracks
from embr_engine.tracking.mask_documents import (
    begin_track,
    note_document,
    tracked_object,
    with_tracks,
)
from embr_engine.tracking.mask_file import load_mask_track, save_mask_track
from embr_engine.tracking.mask_following import MaskFollower
from embr_engine.tracking.mask_frame import Candidate, MaskCandidates
from embr_engine.tracking.mask_track import MaskTrack, OpenEnd, TrackedObject, placings_on
from embr_engine.tracking.sighting import Chart
from embr_engine.tracking.sweeps import Sweeps
from embr_engine.tracking.views import View, whole_frame
from tests.engine.tracking.toy_sam import BLUE, GREEN, RED, SHAPE, ToySam, frame

SUBJECT = TrackedObject(label="thing", colour="#ff0000")
FROZEN = Path(__file__).with_name("version2") / "track-2.masks"


class Clip:
    """Frames, their documents and their tracks, kept in step as the window does it."""

    def __init__(self, frames):
        self.names = [f"{at}.png" for at in range(len(frames))]
        self.images, self.truths = (
            dict(zip(self.names, part, strict=True)) for part in zip(*frames, strict=True)
        )
        self.documents = dict.fromkeys(self.names, Document(width=SHAPE[1], height=SHAPE[0]))
        self.tracks, self.sam = {}, ToySam()

    def truth(self, at, number):
        return PixelMask.from_array(self.truths[self.names[at]] == number)

    def begin(self, at, number, item=None):
        name, mask = self.names[at], self.truth(at, number)
        item = item or MaskObject(
            id=number, label=f"c{number}", colour="#ff0000", mask=mask, state="fixed"
        )
        document = self.documents[name].with_object(item)
        self.documents[name], self.tracks[number] = begin_track(document, item.id, number, name)

    def edit(self, at, document):
        self.documents[name := self.names[at]] = document
        return [
            note_document(t, n, name, document, self.names, False) for n, t in self.tracks.items()
        ]

    def follow(self, limit=99):
        """Returns the frames that were followed."""
        sweeps = Sweeps(MaskFollower(self.sam), self.tracks, self.names, self.images.get, "4.png")
        visited = []
        for _, steps in zip(range(limit), sweeps, strict=False):
            for number, step in steps.items():
                self.tracks[number].apply(step)
            visited += {self.names.index(step.name) for step in steps.values() if step.frame}
        for track in self.tracks.values():
            track.solve(self.names)
        for name, document in self.documents.items():
            self.documents[name] = with_tracks(document, name, self.tracks)
        return visited

    def item(self, at, number=1):
        return tracked_object(self.documents[self.names[at]], number)

    def accuracy(self, number, truth=None):
        items = (self.item(at, number) for at in range(len(self.names)))
        masks = (item.mask if item else PixelMask() for item in items)
        return min(mask.iou(self.truth(at, truth or number)) for at, mask in enumerate(masks))


def walking(count=8):
    return Clip([frame((RED, 10 + 6 * at, 10), (BLUE, 120 - 6 * at, 60)) for at in range(count)])


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_cheapest_with_absence_among_the_states(seed):
    random = np.random.default_rng(seed)
    frames = [States(random.random(size), random.normal()) for size in (2, 3, 0, 2, 2)]
    frames[1] = States(frames[1].costs, np.inf)
    strays = [random.random((len(a.costs), len(b.costs))) for a, b in pairwise(frames)]
    strays[3] = None

    def cost(path):
        total = sum(
            f.absence if at < 0 else f.costs[at] - f.costs.min()
            for f, at in zip(frames, path, strict=True)
        )
        for stray, one, other in zip(strays[:3], path, path[1:], strict=False):
            if min(one, other) >= 0:
                total += 2 * (stray[one, other] - stray.min())
            total += 0.3 * ((one < 0) != (other < 0))
        return total

    best = min(product(*(range(ABSENT, len(each.costs)) for each in frames)), key=cost)
    assert choose_path(frames, strays, 2, 0.3) == list(best)


def test_objects_are_followed_both_ways_from_their_own_frames_and_can_be_stopped():
    clip = walking()
    clip.begin(2, 1)
    clip.begin(5, 2)
    keyframe = clip.item(2)
    assert clip.follow(limit=2) == [6, 7]
    assert clip.follow() == [4, 3, 2, 1, 0, 3, 4, 5, 6, 7]
    assert min(clip.accuracy(1), clip.accuracy(2)) > 0.85 and clip.item(2) is keyframe
    item = clip.item(7)
    assert (item.source, item.label, item.start, item.cards[0].masks) == (
        "model",
        "c1",
        item.mask,
        (item.mask,),
    )
    assert 0 < item.risk < 0.3 and len(item.cards) == 2 and not clip.follow()


def test_an_object_that_leaves_is_hidden_or_is_cut_away_has_no_mask_and_returns():
    places = [(RED, 10, 10)], [(RED, -40, 10)], [(RED, 120, 60)], [(RED, 120, 60), (GREEN, 120, 60)]
    frames = [frame(*squares) for squares in places]
    clip = Clip([*frames, frames[2], frame((GREEN, 120, 60), ground=250), frames[0]])
    clip.begin(0, 1)
    clip.follow()
    assert [clip.item(at) is not None for at in range(7)] == [1, 0, 1, 0, 1, 0, 1]
    risks = [clip.tracks[1].placings[name].risk for name in clip.names]
    assert min(risks[1], risks[3]) > 0.1 > risks[5]  # only the cut explains itself
    assert clip.accuracy(1) > 0.85


def test_crossing_objects_keep_their_numbers_share_encodings_and_share_no_pixel():
    clip = Clip([frame((RED, 30 + 10 * at, 30), (BLUE, 100 - 10 * at, 38)) for at in range(8)])
    clip.begin(0, 1)
    clip.begin(0, 2)
    clip.follow()
    assert min(clip.accuracy(1), clip.accuracy(2)) > 0.75 and clip.sam.encodings < 2 * 8
    assert not any(clip.item(at, 1).mask.shared_area(clip.item(at, 2).mask) for at in range(8))


def test_pixels_that_two_given_masks_share_are_learned_as_the_smaller_objects():
    image, truth = frame((RED, 10, 10), (BLUE, 50, 10))
    masks = {1: PixelMask.from_array(truth > 0), 2: PixelMask.from_array(truth == 2)}
    follower = MaskFollower(ToySam()).shown(image, masks)
    assert follower.targets[1].corners.tolist() == [[10, 10], [34, 34]]


@pytest.mark.parametrize("scale", [1, 8])
def test_a_rough_outline_moves_towards_the_frames_edge(scale):
    image, truth = (each.repeat(scale, 0).repeat(scale, 1) for each in frame((RED, 41, 31)))
    view, wanted = View([], whole_frame(image.shape)), PixelMask.from_array(truth > 0)
    rough = np.asarray(Image.fromarray(16 * np.float32(truth) - 8).resize((20, 12)))
    errors = [1 - m.iou(wanted) for m in (snapped(image, view, rough), view.mask_of(rough))]
    assert errors[0] < errors[1] / 2


def test_a_mask_that_lacks_part_of_the_keyframes_object_is_doubted():
    features = np.random.default_rng(0).normal(size=(6, 10, 16)).astype(np.float32)
    cover = np.zeros((6, 10))
    cover[1:5, 2:6] = 1
    moved = View([None, None, np.roll(features, 3, axis=1)], whole_frame(SHAPE))
    whole = np.roll(cover, 3, axis=1)
    covers = np.array([whole, whole * (np.arange(6) < 3)[:, None]]).reshape(2, -1)
    chart = Chart(features.reshape(60, -1), cover.ravel())
    assert chart.mismatches(moved, covers) == pytest.approx([0, 0.5], abs=0.05)


def test_a_tracked_mask_gives_way_to_another_tracks_keyframe():
    ours, theirs = (PixelMask.from_array(np.ones((4, 4), bool), x, 0) for x in (0, 3))
    found = MaskCandidates(candidates=(Candidate(mask=ours, chance=1, risk=0),), presence=9)
    tracks = {1: MaskTrack(SUBJECT, frames={"a": found}), 2: MaskTrack(SUBJECT, {"a": theirs})}
    for track in tracks.values():
        track.solve(["a"])
    assert [each.mask.area for each in placings_on("a", tracks).values()] == [12, 16]


def test_a_correction_flows_up_to_accepted_frames_and_can_be_taken_back():
    clip = walking()
    clip.begin(0, 1)
    clip.follow()
    assert clip.edit(6, accept(clip.documents["6.png"])) == [True] and not clip.follow()
    before = dict(clip.documents)
    fixed = clip.item(4).model_copy(update={"mask": clip.truth(4, 2), "source": "person"})
    clip.edit(4, before["4.png"].with_object(fixed))
    assert clip.follow()[:2] == [5, 3]
    assert all(clip.item(at).mask.iou(clip.truth(at, 2)) > 0.85 for at in (3, 4, 5))
    assert all(clip.documents[name] is before[name] for name in ("0.png", "6.png", "7.png"))
    assert any(card.masks[0].iou(clip.truth(3, 1)) > 0.85 for card in clip.item(3).cards)
    clip.edit(4, before["4.png"])
    clip.follow()
    assert clip.accuracy(1) > 0.85


def test_a_small_correction_stops_where_it_changes_nothing():
    clip = walking(14)
    clip.begin(0, 1)
    clip.follow()
    pixels = clip.truth(7, 1).to_array(SHAPE)
    pixels[10:13] = False
    clip.tracks[1].set_keyframe("7.png", PixelMask.from_array(pixels))
    assert sorted(clip.follow()) == [5, 6, 8, 9]


def test_a_keyframe_that_shows_a_sliver_does_not_overrule_safer_masks():
    clip = Clip([frame((RED, 10, 10), *[(GREEN, 14, 10)] * (at == 3)) for at in range(4)])
    clip.begin(0, 1)
    clip.follow()
    mask = PixelMask.from_array(np.ones((20, 24), bool), 10, 10)
    safe = MaskCandidates.given(mask).model_copy(update={"distance": 2})
    clip.tracks[1].frames["2.png"] = safe
    clip.tracks[1].set_keyframe("3.png", PixelMask.from_array(np.ones((20, 4), bool), 10, 10))
    assert 2 in clip.follow() and clip.item(2).mask == mask


def test_a_deleted_mask_stays_deleted_and_a_box_stays_a_box():
    clip = walking(4)
    box = ShapeObject(id=1, label="a", colour="#ff0000", form="box", parts=(((10, 10), (34, 34)),))
    clip.begin(0, 1, box)
    clip.follow()
    assert clip.item(3).form == "box"
    assert np.ravel(clip.item(3).parts) == pytest.approx([28, 10, 52, 34], abs=1.5)
    assert clip.edit(1, accept(clip.documents["1.png"])) == [True]
    assert clip.edit(1, clip.documents["1.png"].model_copy(update={"status": "draft"})) == [False]
    clip.edit(2, clip.documents["2.png"].without_object(clip.item(2).id))
    clip.follow()
    assert [clip.item(at) is not None for at in range(4)] == [1, 1, 0, 1]


def test_tracks_are_swapped_split_and_joined():
    clip = walking(4)
    clip.begin(0, 1)
    clip.begin(0, 2)
    clip.follow()

    def later():
        return {name: clip.documents[name] for name in clip.names[2:]}

    clip.documents |= swap_tracks(later(), 1, 2)
    assert clip.item(3, 1).label == "c1" and clip.item(3, 1).mask.iou(clip.truth(3, 2)) > 0.85
    swapped = dict(clip.documents)
    clip.documents |= split_track(later(), 1, 3)
    assert [clip.item(at, 3) is not None for at in range(4)] == [0, 0, 1, 1]
    assert clip.item(3, 1) is None
    assert clip.documents | join_tracks(clip.documents, 1, 3) == swapped
    with pytest.raises(EmbrError, match=r"both have your work on 0\.png"):
        join_tracks(clip.documents, 1, 2)


def stored_track():
    mask = PixelMask.from_array(np.eye(3, dtype=bool), 4, 5)
    found = (Candidate(mask=mask, chance=1, risk=0.25),)
    frames = {
        "caf\udce9%41.png": MaskCandidates(
            candidates=found, presence=3, distance=1, cut_before=True
        )
    }
    return MaskTrack(
        SUBJECT, {"a.png": mask, "z.png": PixelMask()}, frames, {OpenEnd("a.png", True)}
    )


def test_a_track_file_keeps_everything_and_a_damaged_one_is_named(tmp_path):
    save_mask_track(path := tmp_path / FROZEN.name, stored_track())
    assert vars(load_mask_track(path)) == vars(load_mask_track(FROZEN)) == vars(stored_track())
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UnreadableError, match=r"track-2\.masks is damaged"):
        load_mask_track(path)


def test_a_keyframe_that_is_deleted_while_its_frame_lags_is_gone():
    mask = PixelMask.from_array(np.ones((4, 4), bool))
    item = MaskObject(id=1, label="cat", colour="#ff0000", mask=mask, state="fixed")
    document, track = begin_track(Document(width=9, height=9, objects=(item,)), 1, 1, "0.png")
    track.solve(["0.png"])
    assert note_document(track, 1, "0.png", document.without_object(1), ["0.png"], lags=True)
    assert track.solve(["0.png"])["0.png"].mask.is_empty
