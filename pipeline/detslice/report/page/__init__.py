"""The page of one night. The viewer serves it live, and the report holds it in one file.

`render` writes what is known at once. The scripts in `static/` ask for the rest as *questions*, which `answers`
lists: the viewer answers them as they come, and `offline` answers a choice of them beforehand.
"""
