"""Write a made-up log to try `eluder replay` on: python examples/make_log.py log.csv [ROWS].

Three sections of a site were shown with uneven chances. Who clicks depends on age and on device.
"""

import csv
import sys
from pathlib import Path

import numpy as np

SECTIONS, CHANCES = ["news", "sport", "film"], [0.5, 0.3, 0.2]
HEADER = "age,device,section,propensity,click"


def main(path: str, rows: int) -> None:
    """Write this many decisions."""
    old = Path(path).read_bytes() if Path(path).is_file() else b""
    if old and not old.startswith(f"{HEADER}\r\n".encode()):
        sys.exit(f"{path} exists and is not a log of this kind, so it is not replaced")
    rng = np.random.default_rng(0)
    ages, on_phone = rng.integers(18, 80, rows), rng.random(rows) < 0.6
    rates = np.array([0.002 * (ages - 15), 0.03 + 0.1 * on_phone, 0.15 - 0.0017 * ages])
    shown = rng.choice(len(SECTIONS), rows, p=CHANCES)
    clicks = rng.random(rows) < rates[shown, np.arange(rows)]
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER.split(","))
        for age, phone, section, click in zip(ages, on_phone, shown, clicks, strict=True):
            device = "phone" if phone else "desktop"
            writer.writerow([age, device, SECTIONS[section], CHANCES[section], int(click)])


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 100_000)
