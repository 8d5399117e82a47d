"""Lets a long run go on in the folder where it stopped, and in no other."""

import json
from pathlib import Path
from typing import Any

from psd_perception.errors import PsdError
from psd_perception.files import write_atomically


def claim(manifest: Path, settings: dict[str, Any]) -> None:
    """Writes the settings into an empty folder, or checks that the folder was begun with them."""
    folder, text = manifest.parent, json.dumps(settings, indent=1)
    if manifest.exists():
        if manifest.read_text() != text:
            raise PsdError(f"{folder} was made with other settings (see its {manifest.name}); choose another --out")
    elif folder.exists() and any(folder.iterdir()):
        raise PsdError(f"{folder} is not empty, and holds no run to resume; choose another --out")
    write_atomically(manifest, text.encode())
