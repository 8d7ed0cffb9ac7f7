"""One of two processes under EGG's `Trainer`, with gloo on loopback.

EGG's distributed mode insists on CUDA, so its four calls that name a GPU are turned to the CPU. The rest is its own.
"""

import sys
from pathlib import Path

import torch
from egg import core
from torch.nn.utils import parameters_to_vector

from egg_icc import ReferenceGame, SelfPlayGame
from egg_icc.data import Rounds
from tests.games_of_users import Keep, stock_game
from tests.tiny import ITEMS, agents

folder, rank = Path(sys.argv[1]), int(sys.argv[2])
torch.set_num_threads(1)
torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), world_size=2, rank=rank)
options = core.init(params=[f"--random_seed={rank}"])
options.distributed_context = core.distributed.DistributedContext(True, rank, "cpu", 2, "launch")
parallel = torch.nn.parallel.DistributedDataParallel
torch.cuda.set_device, torch.Tensor.cuda = lambda _: None, lambda tensor: tensor
torch.nn.parallel.DistributedDataParallel = lambda game, device_ids, output_device, **rest: parallel(game, **rest)

found = {}
games = {"reference": ReferenceGame(agents(sharing="none")), "self-play": SelfPlayGame(stock_game("gumbel"), agents())}
for kind, game in games.items():
    start, keep, rounds = parameters_to_vector(game.parameters()), Keep(), Rounds(ITEMS, batch_size=20, seed=rank)
    callbacks = [keep, core.TemperatureUpdater(game)]
    core.Trainer(game, core.build_optimizer(game.parameters()), rounds, None, rounds, callbacks=callbacks).train(2)
    found[kind] = {"start": start, "end": parameters_to_vector(game.parameters()), "logged": len(keep.trained.message)}
torch.save(found, folder / f"{rank}.pt")
torch.distributed.destroy_process_group()
