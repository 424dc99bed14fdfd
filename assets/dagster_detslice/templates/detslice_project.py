"""`dg` wants a module in its project: beside dg.toml, or in src/ if there is such a folder. It can stay empty."""
