"""A project on disk: its params, paths, presets and plugins, and how its stages run and rerun."""
