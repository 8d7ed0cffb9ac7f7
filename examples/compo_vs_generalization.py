"""Self-play for existing EGG code: compo_vs_generalization's own modules, loss and evaluator, unchanged. Needs EGG.

    python examples/compo_vs_generalization.py

An agent here is a plain (sender, receiver) pair, so its two roles share nothing but self-play.
"""

import sys

import torch
from egg import core
from egg.zoo.compo_vs_generalization.archs import PlusOneWrapper, Receiver, Sender
from egg.zoo.compo_vs_generalization.data import enumerate_attribute_value, one_hotify, split_train_test
from egg.zoo.compo_vs_generalization.intervention import Evaluator
from egg.zoo.compo_vs_generalization.train import DiffLoss

from egg_icc import SelfPlayGame

N_ATTRIBUTES, N_VALUES, HIDDEN = 2, 5, 64
N_FEATURES = N_ATTRIBUTES * N_VALUES


def as_batch(items, repeats=1):
    vectors = torch.stack(one_hotify(items, N_ATTRIBUTES, N_VALUES) * repeats)
    return vectors, torch.zeros(len(vectors))


def main(params):
    defaults = ["--vocab_size=15", "--max_len=2", "--lr=0.005", "--n_epochs=30", "--random_seed=0"]
    opts = core.init(params=defaults + params)
    seen, held_out = split_train_test(enumerate_attribute_value(N_ATTRIBUTES, N_VALUES), 0.1)
    loss = DiffLoss(N_ATTRIBUTES, N_VALUES)

    def make_agent():
        sender = core.RnnSenderReinforce(
            Sender(N_FEATURES, HIDDEN), opts.vocab_size, 16, HIDDEN, opts.max_len, cell="gru"
        )
        receiver = core.RnnReceiverDeterministic(Receiver(N_FEATURES, HIDDEN), opts.vocab_size + 1, 16, HIDDEN, "gru")
        return PlusOneWrapper(sender), receiver

    def make_game(sender, receiver):
        baseline = core.baselines.BuiltInBaseline
        return core.SenderReceiverRnnReinforce(sender, receiver, loss, sender_entropy_coeff=0.2, baseline_type=baseline)

    game = SelfPlayGame(make_game, [make_agent(), make_agent()])
    evaluator = Evaluator([("held out", [as_batch(held_out)], DiffLoss(N_ATTRIBUTES, N_VALUES))], opts.device, freq=0)
    trainer = core.Trainer(
        game, core.build_optimizer(game.parameters()), [as_batch(seen, 8)] * 10, callbacks=[evaluator]
    )
    trainer.train(opts.n_epochs)

    aux = trainer.eval([as_batch(seen)])[1].aux
    accuracy = {"trained": aux["acc_0to1"].mean().item(), "swapped": aux["acc_1to0"].mean().item()}
    print(", ".join(f"{direction} {value:.1%}" for direction, value in accuracy.items()))
    return accuracy


if __name__ == "__main__":
    torch.set_num_threads(1)  # the models are too small to gain from more
    main(sys.argv[1:])
