"""Pose review: skeletons, pins and imported keypoints."""
