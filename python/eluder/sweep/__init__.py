"""The work behind `eluder run`. `command.sweep` shows the order of it.

Dask workers import this package, so it must not import what only the report needs.
"""
