"""The results folder: files that appear whole or not at all, and the history of nights. It imports only `model`."""
