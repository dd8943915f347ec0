"""``embr train``"""

import typer

from embr_engine.cli.train_paste import train_paste_command
from embr_engine.cli.train_pose import train_pose_command
from embr_engine.cli.train_rerank import train_rerank_command
from embr_engine.cli.train_segment import train_segment_command

train_app = typer.Typer(no_args_is_help=True, help="Train a model of your own.")
train_app.command("segment")(train_segment_command)
train_app.command("pose")(train_pose_command)
train_app.command("paste")(train_paste_command)
train_app.command("rerank")(train_rerank_command)
