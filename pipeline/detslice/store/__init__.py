"""The results folder: table schemas, requests, and files that appear whole or not at all."""
