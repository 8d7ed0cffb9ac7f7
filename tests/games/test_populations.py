from collections import Counter

import pytest
import torch

from egg_icc import Config, InputError, ReferenceGame, load_results, load_run, train
from egg_icc.data.readers.graphs import read_graph
from egg_icc.engine import Callback
from egg_icc.games.reference import Reference
from egg_icc.play.pairs import ring
from egg_icc.runs.optimiser import build_optimiser
from tests.tiny import TINY, agents, assert_same_run, batch

STAR = [(0, 1), (0, 2), (3, 0)]


def written(tmp_path, text):
    (path := tmp_path / "edges.csv").write_bytes(text.encode())
    return str(path)


@pytest.mark.parametrize(
    "text",
    [
        "speaker,listener\n0,1\n0,2\n3,0\n",
        "0,1\n0,2\n3,0",
        "\ufeff0;1\r\n\r\n3;0\r\n0;2\r\n",
        "# a star\n0 1 {}\n0 2 {}\n3 0 {}\n",
        "1\t2\n1\t3\n4\t1\n",
        "Target,Source,Type,Weight\n1,0,Directed,1\n2,0,Directed,1\n0,3,Directed,1\n",
        '"","V1","V2"\n"1",1,2\n"2",1,3\n"3",4,1\n',
        "from,to\nhub,left\nHub,right\nfar,hub\n",
        "0.000e+00 1.000e+00\n0.000e+00 2.000e+00\n3.000e+00 0.000e+00\n",
        "[[0, 1], [0, 2], [3, 0]]",
    ],
)
def test_a_file_of_edges_reads_alike_however_it_was_saved(tmp_path, text):
    graph = read_graph(written(tmp_path, text))
    assert graph.links == STAR and len(graph.names) == 4


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("speaker,listener\n", "no rows"),
        ("0,1\n1,1\n", "line 2: 1 is linked to itself"),
        ("0,1\n1,2\n0,1\n", "line 3: the link from 0 to 1 is also in line 1"),
        ("0,1\n1,7\n", "agent 2 has no link, though there is an agent 7"),
        ("0,1\n1,-1\n", "line 2: .* '-1', not an agent's number"),
        ("0,1\n1,two\n", "line 2: .* 'two', not an agent's number"),
        ("0,1\n2\n", "line 2: expected a speaker and a listener"),
        ("speaker,listener\n0,1\n2,\n", "line 3: column 'listener' is empty"),
        ("speaker,listener,weight\n0,1,0.5\n1,2,2\n", "remove the column 'weight'"),
        ("hub,left\nright,far\n", "needs the columns speaker and listener"),
        ("".join(f"0,{n}\n" for n in range(1, 257)), "limit of 256 agents"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause_before_a_folder_is_made(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        train(Config(**TINY, graph=written(tmp_path, text), out=tmp_path / "run"))
    assert not (tmp_path / "run").exists()


def test_settings_that_do_not_fit_the_graph_are_refused(tmp_path):
    for settings, cause in (
        ({"graph": "rign"}, "ring, full or a file of edges, and there is no file rign"),
        ({"graph": written(tmp_path, "0,1\n1,2\n"), "n_agents": 4}, "links 3 agents, not --n_agents 4"),
        ({"n_agents": 4, "pairs": 5}, "at most 4, the links"),
        ({"roles": "both", "pairs": 1}, "any --pairs"),
    ):
        with pytest.raises(InputError, match=cause):
            train(Config(**TINY, **settings, out=tmp_path / "run"))
    with pytest.raises(InputError, match="from 1 to 3"):
        ReferenceGame(agents(3), ring(3), pairs_per_step=4)


def test_a_step_moves_only_the_agents_of_the_links_that_it_drew_and_all_links_are_drawn_alike():
    population, drawn = agents(5), Counter()
    game = ReferenceGame(population, ring(5), pairs_per_step=1, generator=torch.Generator().manual_seed(0))
    optimiser, rounds = build_optimiser(game.parameters(), "adamw", 0.01, 0.1, population), batch()
    for _ in range(100):
        before = [torch.nn.utils.parameters_to_vector(agent.parameters()) for agent in population]
        game(*rounds)[0].backward()
        optimiser.step()
        optimiser.zero_grad()
        after = [torch.nn.utils.parameters_to_vector(agent.parameters()) for agent in population]
        drawn[frozenset(n for n in range(5) if not torch.equal(before[n], after[n]))] += 1
    assert {*drawn} == {*map(frozenset, ring(5))} and min(drawn.values()) >= 10


def test_the_result_agrees_with_cross_play_and_the_run_opens_without_its_file(tmp_path):
    edges = written(tmp_path, "1,2\n2,1\n2,3\n3,4\n5,6\n")
    train(Config(**TINY | {"n_train": 200}, graph=edges, pairs=2, out=tmp_path / "run"))
    (tmp_path / "edges.csv").unlink()
    run = load_run(tmp_path / "run")
    table, test = run.cross_play_table(), run.result["test"]
    assert table.index[table["trained"]].tolist() == [1, 6, 8, 15, 29]
    shares = table["accuracy"].to_numpy().reshape(6, 6)

    def both_ways(*pairs):
        return [shares[at] for pair in pairs for at in (pair, pair[::-1])]

    apart = {"1": both_ways((0, 1), (1, 2), (2, 3), (4, 5)), "2": both_ways((0, 2), (1, 3)), "3": both_ways((0, 3))}
    apart["unconnected"] = both_ways(*((one, other) for one in range(4) for other in (4, 5)))
    assert {name: (one["mean"], one["pairs"]) for name, one in test["by_distance"].items()} == {
        name: (pytest.approx(sum(some) / len(some)), len(some)) for name, some in apart.items()
    }
    strangers = apart["2"] + apart["3"] + apart["unconnected"]
    assert test["never_met"]["mean"] == pytest.approx(sum(strangers) / 22)
    assert test["swapped"]["mean"] == pytest.approx((shares[2, 1] + shares[3, 2] + shares[5, 4]) / 3)
    assert load_results(tmp_path)["test_by_distance_3"].item() == test["by_distance"]["3"]["mean"]
    assert "never met" in Reference().summary(run) and "Agents that never met" in Reference().page(run.folder)
    assert "1 is agent_0" in (run.folder / "config.json").read_text()


def test_where_all_have_met_there_is_no_figure_for_strangers(tmp_path):
    test = train(Config(**TINY, n_agents=3, out=tmp_path)).result["test"]
    assert test["never_met"] is None and [*test["by_distance"]] == ["1"]


class Interrupt(Callback):
    def on_epoch_begin(self, epoch):
        if epoch == 3:
            raise KeyboardInterrupt


def test_sampled_pairs_resume_exactly_but_not_on_another_graph(tmp_path):
    text = "0,1\n1,2\n2,3\n3,4\n4,5\n"
    config = Config(**TINY, graph=written(tmp_path, text), pairs=1, checkpoint_freq=1, out=tmp_path / "stopped")
    with pytest.raises(KeyboardInterrupt):
        train(config, callbacks=[Interrupt()])
    written(tmp_path, text + "5,0\n")
    with pytest.raises(InputError, match="edges.csv has changed"):
        train(config.changed(resume=True))
    written(tmp_path, text)
    assert_same_run(train(config.changed(resume=True)), train(config.changed(out=tmp_path / "whole")))
