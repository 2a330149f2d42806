"""Turns the user's arrays, frames and files into what the native code reads."""

import sys

from eluder._data import inputs, row_labels

sys.modules.update({"eluder._inputs": inputs, "eluder._row_labels": row_labels})  # TEMPORARY
