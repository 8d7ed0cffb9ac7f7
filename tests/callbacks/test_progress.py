import re

from egg_icc import Config, DualRoleAgent, train
from tests.tiny import TINY


def test_the_time_left_leaves_out_the_compiling(tmp_path, monkeypatch, capsys):
    """On a clock where a call takes a second, but the first in training and the first in validation take an hour."""
    now, compiled, respond = [0.0], set(), DualRoleAgent.respond

    def slow_at_first(agent, *arguments, **options):
        now[0] += 1 if agent.training in compiled else 3600
        compiled.add(agent.training)
        return respond(agent, *arguments, **options)

    monkeypatch.setattr("tqdm.std.time", lambda: now[0])
    monkeypatch.setattr(DualRoleAgent, "respond", slow_at_first)
    train(Config(**TINY | {"quiet": False}, validation_freq=1, out=tmp_path))
    left = re.findall(r"<([\d:]+),", capsys.readouterr().err)
    assert compiled == {True, False} and len(left) > 2
    assert max(left) < "02:00" and all(len(time) == len("mm:ss") for time in left)
