"""Records what transformers computes, in frozen/: ``python -m tests.engine.networks.freeze``.

It needs ``pip install torch transformers``.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from safetensors.numpy import load_file, save_file
from skimage import data

from embr_engine.networks.cues import DeepCues
from embr_engine.networks.transformer import resized
from embr_engine.networks.weights import fetch_weights
from tests.engine.networks import variants
from tests.engine.networks.variants import sample


def sam_config(side, widths, **backbone):
    backbone |= {"hidden_size": widths[0], "embed_dim_per_stage": widths}
    return transformers.Sam2Config(
        vision_config={
            "backbone_config": {"model_type": "sam2_hiera_det_model", **backbone},
            "backbone_channel_list": widths[::-1],
            "backbone_feature_sizes": [[side // step] * 2 for step in (4, 8, 16)],
            "fpn_hidden_size": 64,
        },
        prompt_encoder_config={"hidden_size": 64, "image_size": side},
        mask_decoder_config={"hidden_size": 64, "mlp_dim": 96, "iou_head_hidden_dim": 32},
    )


DINO = {"hidden_size": 48, "num_hidden_layers": 3, "num_attention_heads": 3, "image_size": 70}
CONFIGS = {
    # Windows that do not divide the grid, as in tiny, small and base-plus.
    "sam_base_plus": sam_config(
        288,
        [14, 28, 56, 112],
        blocks_per_stage=[2, 1, 3, 2],
        num_attention_heads_per_stage=[2, 4, 8, 16],
        global_attention_blocks=[4],
        window_positional_embedding_background_size=[14, 14],
    ),
    "sam_large": sam_config(
        256,
        [18, 36, 72, 144],
        blocks_per_stage=[1, 2, 4, 2],
        num_attention_heads_per_stage=[2, 4, 8, 16],
        global_attention_blocks=[4, 6],
        window_size_per_stage=[8, 4, 16, 8],
    ),
    "dino_giant": transformers.Dinov2Config(**DINO, use_swiglu_ffn=True, qkv_bias=False),
    "dino_registers": transformers.Dinov2WithRegistersConfig(**DINO, patch_size=14),
}


def as_batch(image):
    values = (image / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(values).float().permute(2, 0, 1)[None]


def sam_results(folder, make_image):
    model = transformers.Sam2Model.from_pretrained(folder)
    model.mask_decoder.dynamic_multimask_via_stability = False
    side = model.config.prompt_encoder_config.image_size
    levels = model.get_image_embeddings(as_batch(make_image(side, side)))
    results = {"side": side}
    for name, previous in (("plain", None), ("corrected", variants.noise("mask", [side // 4] * 2))):
        answers = [
            model(
                image_embeddings=levels,
                input_points=torch.tensor(variants.POINTS * side - 0.5).float()[None, None],
                input_labels=torch.tensor(variants.KINDS)[None, None],
                input_masks=None if previous is None else torch.tensor(previous)[None, None],
                multimask_output=several,
            )
            for several in (False, True)
        ]
        results[name] = sample(np.concatenate([one.pred_masks[0, 0] for one in answers]))
        results[f"{name}_qualities"] = np.concatenate([one.iou_scores[0, 0] for one in answers])
    return results


def dino_results(folder, make_image):
    model = transformers.AutoModel.from_pretrained(folder)
    batches = (as_batch(make_image(*shape)) for shape in variants.DINO_SHAPES)
    squares = [
        sum(float(weights.square().sum()) for weights in layer.parameters() if weights.ndim > 1)
        for layer in model.encoder.layer
    ]
    return {
        "tokens": [sample(model(batch).last_hidden_state.numpy()) for batch in batches],
        "sizes": [model.config.hidden_size, *np.sqrt(squares)],
    }


def freeze_video(side=192):
    folder = fetch_weights(DeepCues.sam)
    config = transformers.Sam2VideoConfig.from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [side // 16] * 2
    model = transformers.Sam2VideoModel.from_pretrained(folder, config=config)
    frames, mask = variants.panning(resized(data.astronaut(), 256, 256), side)
    video = torch.cat([as_batch(frame) for frame in frames])
    session = transformers.Sam2VideoInferenceSession(video, side, side, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(mask).float()[None, None])
    session.obj_with_new_inputs = [1]
    # With the frames' number unknown, pointers' ages are scaled as in a long video.
    answers = [
        model(session, frame_idx=at, frame=frame if at else None) for at, frame in enumerate(video)
    ][1:]
    np.savez_compressed(
        variants.FROZEN / "sam_video.npz",
        side=side,
        masks=[sample(answer.pred_masks.numpy()) for answer in answers],
        presences=[float(answer.object_score_logits) for answer in answers],
    )


def freeze(name, folder, make_image, **recipe):
    results = (sam_results if name.startswith("sam") else dino_results)(folder, make_image)
    np.savez_compressed(variants.FROZEN / f"{name}.npz", **results, **recipe)


@torch.no_grad()
def main():
    for name, config in CONFIGS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            transformers.AutoModel.from_config(config).save_pretrained(folder)
            file = folder / "model.safetensors"
            shapes = {key: tensor.shape for key, tensor in load_file(file).items()}
            save_file(variants.random_weights(shapes), file)
            settings = (folder / "config.json").read_bytes()
            freeze(
                name, folder, variants.photo, config=settings, shapes=json.dumps(shapes).encode()
            )
    for name in ("sam", "dino"):
        folder = fetch_weights(getattr(DeepCues, name))
        freeze(f"{name}_real", folder, lambda *shape: resized(data.astronaut(), *shape))
    freeze_video()


if __name__ == "__main__":
    main()
