"""The `analyse` command: every language metric for a table of attributes and messages."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from egg_icc.data.readers.messages import read_language
from egg_icc.metrics.summary import language_summary
from egg_icc.runs.agent_run import Run
from egg_icc.runs.config import CHECKPOINT, MESSAGES
from egg_icc.store.files import to_json


def analyse(file: str, load_run: Callable[[Path], Run], **options: Any) -> None:
    """Print the metrics as JSON, and on stderr how the file was read. `options` are those of `read_language`."""
    path = Path(file).expanduser()
    path = path / MESSAGES if path.is_dir() else path
    vocab_size = None
    if path.name == MESSAGES and path.with_name(CHECKPOINT).is_file() and not options.get("attributes"):
        run = load_run(path.parent)
        vocab_size = run.agents[0].vocab_size
        eos = options.get("eos") or ("0" if run.agents[0].eos else None)
        options |= {"items": run.items.all, "symbols": options.get("symbols") or "words", "eos": eos}
    language = read_language(path, **options)
    if vocab_size is None and all(re.fullmatch(r"0|[1-9][0-9]{0,8}", symbol) for symbol in language.vocabulary):
        vocab_size = max(map(int, language.vocabulary), default=0) + 1  # as `tre` counts whole numbers
    print(f"{path}: {'; '.join(language.notes)}", file=sys.stderr)
    print(to_json(language_summary(language.attributes, language.messages, vocab_size=vocab_size), indent=2))
