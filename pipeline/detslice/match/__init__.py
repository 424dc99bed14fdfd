"""Matching: from one shard of images to `Matches`, which can be merged. It runs on any device."""
