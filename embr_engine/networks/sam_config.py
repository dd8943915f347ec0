"""What EMBR reads of SAM 2's config.json. A file may leave out what has transformers' default.

A Literal is a setting that all published sizes share, and that the graphs take for granted.
"""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt

from embr_engine.networks.checkpoint import read_config

FAMILY = "SAM 2"

PerStage = tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]


class HieraConfig(BaseModel):
    blocks_per_stage: PerStage = (1, 2, 7, 2)
    num_attention_heads_per_stage: PerStage = (1, 2, 4, 8)
    window_size_per_stage: PerStage = (8, 4, 14, 7)
    global_attention_blocks: tuple[int, ...] = (5, 7, 9)
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: Literal["gelu"] = "gelu"
    num_query_pool_stages: Literal[3] = 3
    query_stride: tuple[Literal[2], Literal[2]] = (2, 2)
    patch_kernel_size: tuple[Literal[7], Literal[7]] = (7, 7)
    patch_stride: tuple[Literal[4], Literal[4]] = (4, 4)
    patch_padding: tuple[Literal[3], Literal[3]] = (3, 3)


class VisionConfig(BaseModel):
    backbone_config: HieraConfig = HieraConfig()
    fpn_top_down_levels: tuple[Literal[2], Literal[3]] = (2, 3)
    fpn_kernel_size: Literal[1] = 1


class PromptConfig(BaseModel):
    layer_norm_eps: PositiveFloat = 1e-6
    hidden_act: Literal["gelu"] = "gelu"


class DecoderConfig(BaseModel):
    num_hidden_layers: PositiveInt = 2
    num_attention_heads: PositiveInt = 8
    num_multimask_outputs: Literal[3] = 3


class SamConfig(BaseModel):
    vision_config: VisionConfig = VisionConfig()
    prompt_encoder_config: PromptConfig = PromptConfig()
    mask_decoder_config: DecoderConfig = DecoderConfig()


class MemoryConfig(BaseModel):
    memory_attention_num_layers: PositiveInt = 4
    memory_attention_rope_theta: PositiveFloat = 10_000
    memory_fuser_num_layers: PositiveInt = 2
    max_object_pointers_in_encoder: int = Field(default=16, ge=2)
    sigmoid_scale_for_mem_enc: float = 20
    sigmoid_bias_for_mem_enc: float = -10
    memory_attention_num_attention_heads: Literal[1] = 1
    memory_attention_downsample_rate: Literal[1] = 1
    memory_attention_feed_forward_hidden_act: Literal["relu"] = "relu"
    memory_fuser_hidden_act: Literal["gelu"] = "gelu"
    mask_downsampler_hidden_act: Literal["gelu"] = "gelu"
    mask_downsampler_stride: Literal[2] = 2
    mask_downsampler_total_stride: Literal[16] = 16
    enable_temporal_pos_encoding_for_object_pointers: bool = True


def read_memory_config(folder: Path) -> MemoryConfig:
    return read_config(folder, f"{FAMILY} for video", ("sam2_video",), MemoryConfig)


def read_sam_config(folder: Path) -> SamConfig:
    return read_config(folder, FAMILY, ("sam2", "sam2_video"), SamConfig)
