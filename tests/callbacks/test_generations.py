import copy

import pytest
import torch

from egg_icc import Config, DualRoleAgent, InputError, ReferenceGame, cross_play, ease_of_teaching, load_run, train
from egg_icc.__main__ import main
from egg_icc.callbacks import ResetAgents
from egg_icc.data import Rounds, shapes
from egg_icc.engine import Callback, fit
from egg_icc.play.evaluation import name_items
from egg_icc.runs.optimiser import build_optimiser
from tests.killing import killed_at_each_moment
from tests.tiny import ITEMS, TINY, agents, assert_same_run, taught


class Watch(Callback):
    """Notes whose weights changed between two epochs."""

    def __init__(self, modules=None):
        self.modules, self.last, self.changes = modules, None, []

    def weights(self):
        return [torch.cat([w.flatten() for w in one.parameters()]) for one in self.modules or self.trainer.game.agents]

    def on_epoch_begin(self, epoch):
        for index, (now, last) in enumerate(zip(self.weights(), self.last or [], strict=False)):
            self.changes += [] if torch.equal(now, last) else [(epoch, index)]

    def on_epoch_end(self, loss, logs, epoch):
        self.last = self.weights()


@pytest.mark.parametrize("flat", [False, True])
def test_only_the_newcomer_loses_its_weights_and_its_optimiser_state(flat):
    game, watch = ReferenceGame(agents()), Watch()
    optimiser = (
        build_optimiser(game.parameters(), "adam", 0.01, apart=game.agents)
        if flat
        else torch.optim.Adam(game.parameters())
    )
    callbacks = [ResetAgents(game.agents[1], every=2, until=4), watch]
    fit(game, optimiser, Rounds(ITEMS, batch_size=60), n_epochs=7, callbacks=callbacks)
    assert watch.changes == [(3, 1), (5, 1)]
    steps = [int(optimiser.state[weights]["step"]) for weights in optimiser.param_groups[0]["params"]]
    assert steps == [7] * (len(steps) // 2) + [3] * (len(steps) // 2)


def test_adagrad_keeps_a_newcomers_state_as_its_constructor_made_it():
    game = ReferenceGame(agents())
    optimiser = torch.optim.Adagrad(game.parameters(), initial_accumulator_value=0.5)
    fit(game, optimiser, Rounds(ITEMS), n_epochs=1, callbacks=[reset := ResetAgents(game.agents[1], 1)])
    reset.on_epoch_begin(2)
    old, new = (optimiser.state[agent.speaking_embeddings.symbols] for agent in game.agents)
    assert (old["step"], new["step"]) == (1, 0) and (old["sum"] > 0.5).any() and (new["sum"] == 0.5).all()


@pytest.mark.egg
def test_one_of_eggs_own_receivers_is_reset():
    from egg import core

    class Pointer(torch.nn.Linear):
        def forward(self, x, candidates, aux_input):
            return (candidates @ super().forward(x).unsqueeze(2)).squeeze(2)

    (speaker,), receiver = agents(1, eos=True), core.RnnReceiverGS(Pointer(8, 15), 10, 8, 8, cell="lstm")
    game = core.SenderReceiverRnnGS(speaker.as_sender(), receiver, core.DiscriminationLoss())
    watch = Watch([speaker, receiver])
    callbacks = [ResetAgents(receiver, 1), watch]
    fit(game, torch.optim.Adam(game.parameters()), Rounds(ITEMS), n_epochs=2, callbacks=callbacks, engine="egg")
    assert watch.changes == [(2, 1)]


def test_an_agent_from_outside_the_game_is_refused():
    game = ReferenceGame(agents())
    with pytest.raises(InputError, match="not in the game"):
        fit(game, torch.optim.Adam(game.parameters()), Rounds(ITEMS), n_epochs=1, callbacks=[ResetAgents(agents(1), 5)])


@pytest.mark.parametrize(("who", "indices"), [("speaker", [0]), ("listener", [1]), ("both", [0, 1])])
def test_the_flag_replaces_whom_it_names_and_leaves_the_last_generation_a_whole_life(tmp_path, who, indices):
    watch = Watch()
    run = train(Config(**TINY | {"n_epochs": 7}, reset=who, reset_every=2, out=tmp_path), [watch])
    assert watch.changes == [(epoch, index) for epoch in (3, 5) for index in indices]
    assert run.result["best_epoch"] == 7


def test_a_new_speaker_says_what_it_was_shown_and_a_new_listener_understands_it(tmp_path):
    class Inheritance(Callback):
        def on_epoch_end(self, loss, logs, epoch):
            if epoch == 40:
                self.old = copy.deepcopy(self.trainer.game.agents[0])

        def on_epoch_begin(self, epoch):
            if epoch == 41:
                self.new = copy.deepcopy(self.trainer.game.agents)

    def shares(bottleneck):
        settings = TINY | {"n_epochs": 80, "hidden": 32, "arch": "rnn", "lr": 0.003, "reset": "both", "reset_every": 40}
        run = train(Config(**settings, bottleneck=bottleneck, out=tmp_path / str(bottleneck)), [seen := Inheritance()])
        old, new = (name_items(agent, run.items.train) for agent in (seen.old, seen.new[0]))
        return (old == new).all(1).float().mean(), cross_play([*seen.new], run.items.train)[0, 1]

    (none, lost), (half, _), (whole, understood) = map(shares, (0.0, 0.5, 1.0))
    assert none < 0.1 and 0.5 <= half < whole and whole > 0.95
    assert understood > lost + 0.25


def test_generations_resume_exactly_after_a_kill_at_any_moment(tmp_path):
    def config(name):
        generations = {"reset": "both", "reset_every": 1, "bottleneck": 0.5, "lesson_steps": 3, "new_listeners": 2}
        settings = TINY | generations | {"n_epochs": 3, "checkpoint_freq": 1, "noise": 0.1, "optimizer": "adam"}
        return Config(**settings, out=tmp_path / name, resume=True)

    whole, killed = train(config("whole")), [*killed_at_each_moment(train, config)]
    assert len(killed) > 8
    for one in killed:
        assert_same_run(train(one), whole)
    main(["report", str(whole.folder)])
    assert "Ease of teaching" in (whole.folder / "report.html").read_text(encoding="utf-8")
    assert len(load_run(whole.folder).result["ease_of_teaching"]["curve"]) == 100


def test_a_compositional_language_is_easier_to_teach_than_the_same_messages_shuffled():
    items = shapes(64, 2, 8)
    code = items.attribute_values() + torch.tensor([0, 8])
    speakers = [taught(items.vectors, messages) for messages in (code, code[torch.randperm(64)])]
    before, state = copy.deepcopy(speakers[0].state_dict()), torch.get_rng_state()
    composed, shuffled = (ease_of_teaching(one.requires_grad_(False), items.vectors, 3, 20) for one in speakers)
    assert composed.shape == (3, 20) and composed[:, 0].mean() < 0.4 and composed.mean() > shuffled.mean() + 0.05
    assert not torch.equal(composed[0], composed[1]) and torch.equal(torch.get_rng_state(), state)
    assert all(torch.equal(before[name], weights) for name, weights in speakers[0].state_dict().items())
    with pytest.raises(InputError, match="without a head"):
        ease_of_teaching(DualRoleAgent(16, head=torch.nn.Linear(64, 2)), items.vectors)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reset_every": 3}, "needs --reset"),
        ({"reset": "listener", "bottleneck": 0.5}, "--reset speaker or"),
        ({"reset": "both", "lesson_steps": 5}, "needs --bottleneck"),
        ({"reset": "both", "patience": 5}, "take a newcomer for a decline"),
        ({"reset": "both", "n_agents": 3}, "one speaker and one listener"),
        ({"reset": "both", "reset_every": 300}, "400 epochs are too few"),
    ],
)
def test_generations_that_would_do_nothing_or_mislead_are_refused(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(Config(**settings, out=tmp_path))
