"""Our graphs against what transformers computed for the same files (see freeze.py)."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from skimage import data

from embr_engine.base.errors import EmbrError
from embr_engine.networks.dino import check_backbone, signature
from embr_engine.networks.dino_encoder import DinoEncoder, layer_sizes
from embr_engine.networks.sam_decoder import SamDecoder, SamPrompt
from embr_engine.networks.sam_encoder import SamEncoder
from embr_engine.networks.transformer import resized
from embr_engine.networks.weights import CONFIG, WEIGHTS, fetch_weights
from tests.engine.networks.variants import (
    DINO_SHAPES,
    KINDS,
    POINTS,
    expected,
    make,
    noise,
    photo,
    sample,
)

PROMPT = SamPrompt(POINTS, KINDS)


def go_on():
    pass


def astronaut(height, width):
    return resized(data.astronaut(), height, width)


def check_sam(folder, frozen, make_image):
    side, decoder = int(frozen["side"]), SamDecoder(folder)
    embedding = decoder.embed(SamEncoder(folder, False)(make_image(side, side), go_on))
    prompts = [PROMPT, SamPrompt(POINTS, KINDS, noise("mask", [side // 4] * 2))]
    answers = decoder(embedding, prompts, go_on)
    for name, masks, qualities in zip(("plain", "corrected"), *answers, strict=True):
        assert sample(masks) == pytest.approx(frozen[name], abs=float(frozen[name].std()) / 1000)
        assert qualities == pytest.approx(frozen[f"{name}_qualities"], abs=1e-4)
    return answers[0][0]


def check_dino(folder, frozen, make_image):
    encoder = DinoEncoder(folder)
    for shape, tokens in zip(DINO_SHAPES, frozen["tokens"], strict=True):
        assert sample(encoder(make_image(*shape), go_on)) == pytest.approx(tokens, abs=1e-3)
    assert layer_sizes(folder) == pytest.approx(frozen["sizes"], rel=1e-5)


@pytest.mark.parametrize("variant", ["sam_base_plus", "sam_large"])
def test_other_sizes_of_sam(variant, tmp_path):
    check_sam(make(variant, tmp_path), expected(variant), photo)


@pytest.mark.parametrize("variant", ["dino_giant", "dino_registers"])
def test_other_kinds_of_dino(variant, tmp_path):
    check_dino(make(variant, tmp_path), expected(variant), photo)


def test_the_real_dino(deep_cues):
    check_dino(fetch_weights(deep_cues.dino), expected("dino_real"), astronaut)


def test_the_real_sam_and_its_fast_approximation(deep_cues):
    folder = fetch_weights(deep_cues.sam)
    exact, decoder = check_sam(folder, expected("sam_real"), astronaut) > 0, SamDecoder(folder)
    levels = SamEncoder(folder, True)(astronaut(1024, 1024), go_on)
    fast = decoder(decoder.embed(levels), [PROMPT], go_on)[0][0] > 0
    assert (fast & exact).sum() / (fast | exact).sum() > 0.95


def test_the_number_of_cores_changes_no_result(tmp_path, monkeypatch):
    encoder, results = SamEncoder(make("sam_large", tmp_path), True), []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(encoder(photo(800, 736), go_on))  # enough tokens for keys to be sampled
    np.testing.assert_equal(*results)


def test_a_paused_run_does_not_hold_up_another_on_the_same_network(tmp_path):
    encoder, image, meanwhile = DinoEncoder(make("dino_giant", tmp_path)), photo(42, 98), []

    def wait_for_another():
        meanwhile.append(pool.submit(encoder, image, go_on).result(timeout=60))

    with ThreadPoolExecutor(1) as pool:
        tokens = encoder(image, wait_for_another)
    assert meanwhile and all(np.array_equal(tokens, other) for other in meanwhile)


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_a_backbone_in_short_floats_under_a_classifier(tmp_path, kind):
    import ml_dtypes  # noqa: F401

    file = make("dino_giant", tmp_path) / WEIGHTS
    save_file({f"dinov2.{name}": one.astype(kind) for name, one in load_file(file).items()}, file)
    tokens = DinoEncoder(tmp_path)(photo(*DINO_SHAPES[0]), go_on)
    assert sample(tokens) == pytest.approx(expected("dino_giant")["tokens"][0], abs=0.1)


@pytest.mark.parametrize(
    ("settings", "tensors", "words"),
    [
        ({"model_type": "bert"}, {}, "type bert, where DINOv2 is needed"),
        ({"patch_size": 16}, {}, "cannot run: patch_size"),
        ({"num_hidden_layers": 10**9}, {}, "lacks some of the weights"),
        ({"num_attention_heads": 5}, {}, "do not make 5 heads"),
        ({"hidden_size": 24}, {}, "cannot be loaded"),
        ({}, {"encoder.layer.1.mlp.weights_out.weight": np.ones((48, 7))}, "cannot be loaded"),
        ({}, {"layernorm.bias": np.full(48, np.nan)}, "not numbers"),
        ({}, None, "cannot be loaded"),
    ],
)
def test_files_that_do_not_fit_are_named(tmp_path, settings, tensors, words):
    config, file = make("dino_giant", tmp_path) / CONFIG, tmp_path / WEIGHTS
    config.write_text(json.dumps(json.loads(config.read_text()) | settings))
    if tensors is None:
        file.write_bytes(file.read_bytes()[:-100])
    else:
        save_file(load_file(file) | tensors, file)
    with pytest.raises(EmbrError, match=words) as caught:
        DinoEncoder(tmp_path)
    assert str(tmp_path) in str(caught.value)


def test_poses_and_scenes_need_no_torch_and_send_no_telemetry(deep_cues):
    program = """if True:
        import os, sys
        def hear(event, arguments):
            if event == "import" and arguments[0] == "onnxruntime":
                print(os.environ["ORT_DISABLE_TELEMETRY"])
        os.environ["ORT_DISABLE_TELEMETRY"] = "0"
        sys.addaudithook(hear)
        from skimage import data
        from embr_engine.networks.cues import DeepCues
        from embr_engine.tasks.scenes.prepared import prepare_scene
        from embr_engine.tasks.scenes.scorer_file import load_scorer
        from embr_engine.tasks.poses.model_file import load_pose_model
        from embr_engine.tasks.poses.person import prepare_person
        strip = data.astronaut()[::4, 200:260:2]
        prepare_scene(strip, load_scorer(cues=DeepCues()))
        prepare_person(strip, load_pose_model(None, DeepCues()))
        print({"torch", "transformers", "ml_dtypes"} & set(sys.modules))
    """
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout.split() == ["1", "set()"], run.stderr


def test_a_model_knows_its_backbone_from_others(tmp_path, deep_cues):
    own, copy, other = (
        str(make(variant, tmp_path / str(index)))
        for index, variant in enumerate(["dino_registers", "dino_registers", "dino_giant"])
    )
    check_backbone(copy, signature(own), "pose")
    for name, cause in ((other, "other weights"), (deep_cues.dino, "384 channels")):
        with pytest.raises(EmbrError, match=cause):
            check_backbone(name, signature(own), "pose")
