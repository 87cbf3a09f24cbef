"""The coal table, which is the U.S. Geological Survey's and so is downloaded, not shipped."""

import hashlib
import os
from pathlib import Path

import pandas as pd

from harness.data.catalogue import Card
from harness.errors import InputError
from harness.folders import cache_dir

_MJ_PER_KG_IN_A_BTU_PER_LB = 0.002326
_PROXIMATE = ["moisture", "volatile_matter", "fixed_carbon", "ash"]
# The ranks and the other Btu columns derive from the target, so they are never read.
_NAMES = {
    "State": "state",
    "Btu": "gcv",
    "Moisture": "moisture",
    "VolatileMatter": "volatile_matter",
    "FixedCarbon": "fixed_carbon",
    "StandardAsh": "ash",
    "Sulfur": "sulfur",
    "Carbon": "carbon",
    "Hydrogen": "hydrogen",
    "Nitrogen": "nitrogen",
    "Oxygen": "oxygen",
}


def coal_table(frame: pd.DataFrame) -> pd.DataFrame:
    """The samples whose proximate analysis adds up, with the calorific value in MJ/kg."""
    frame = frame[list(_NAMES)].rename(columns=_NAMES)
    frame["gcv"] *= _MJ_PER_KG_IN_A_BTU_PER_LB
    return frame[(frame[_PROXIMATE].sum(axis=1) - 100).abs() <= 1].reset_index(drop=True)


def fetch(card: Card) -> Path:
    """A copy of the card's file that has the right checksum, downloaded if there is none."""
    url, sha256 = card.download["url"], card.download["sha256"]
    cached = cache_dir() / "datasets" / url.rsplit("/", 1)[1]
    copies = [cached]
    if shared := os.environ.get("HARNESS_SHARED"):
        copies.append(Path(shared) / card.download["shared"] / cached.name)
    for copy in copies:
        if copy.is_file() and hashlib.sha256(copy.read_bytes()).hexdigest() == sha256:
            return copy

    import pooch

    remedy = f"Download {url} (sha256 {sha256}) and save it as {cached}."
    try:
        pooch.retrieve(url, f"sha256:{sha256}", fname=cached.name, path=cached.parent)
    except OSError as error:
        reason = type(error).__name__
        raise InputError(f"Cannot download {card.name} ({reason}). {remedy}") from None
    except ValueError:
        raise InputError(f"The download of {card.name} has a wrong checksum. {remedy}") from None
    return cached
