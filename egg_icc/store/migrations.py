"""What earlier releases stored. No other module knows their formats."""

from pathlib import Path

from egg_icc.store.files import read_json


def was_scaled_by_all_items(folder: Path) -> bool:
    """Whether release 0.1 began this run, or its sweep or search. It fitted a scale to the held-out items too."""
    configs = [folder / "config.json"]
    if not configs[0].is_file():
        in_a_grid = any((folder.parent / name).is_file() for name in ("sweep.json", "draws.json"))
        configs = [*folder.parent.glob("*/config.json")] if in_a_grid else []
    return any(str(read_json(path).get("versions", {}).get("egg_icc")).startswith("0.1.") for path in configs)
