"""The `export` command: a run's messages as a corpus, as XferBench and ELCC take it."""

import json
from pathlib import Path

from egg_icc.agents.channel import until_end
from egg_icc.errors import InputError
from egg_icc.runs.config import LOG
from egg_icc.runs.run import Run
from egg_icc.store.files import write_bytes


def export(run: Run, out: str | None, speaker: str | None) -> Path:
    """Write one JSON list of symbols for each item, in the order of `messages.csv`, and return the file's path."""
    if not run.result:
        raise InputError(f"{run.folder} is unfinished, so its language may still change; finish it with --resume")
    agent = run.agent(speaker)
    usual = "corpus.jsonl" if agent is run.agents[0] else f"corpus_{str(speaker).lower()}.jsonl"
    path = run.folder / usual if out is None else Path(out).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"cannot write the corpus to {path}; give a file name in a folder that exists")
    if path.exists() and (path.suffix.lower() != ".jsonl" or path.name == LOG):
        raise InputError(f"{path} is not a corpus, and would be overwritten; give another name that ends in .jsonl")
    messages = run.messages_about(agent, run.items.all).tolist()
    write_bytes(path, "".join(json.dumps(until_end(symbols, agent.eos)) + "\n" for symbols in messages).encode())
    return path
