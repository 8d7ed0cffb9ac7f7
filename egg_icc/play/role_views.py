"""`game.sender` and `game.receiver`, in a game where every agent has both.

Scripts use them in two ways. They call them, read them and save them, and mean the first pair's modules. They also
build an optimiser from their `parameters()`, and mean everything that speaks, and everything that listens.
"""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from torch import nn

from egg_icc.play.pairs import Pair
from egg_icc.play.seats import Seat

Role = Literal["sender", "receiver"]


def role_parameters(seats: Sequence[Seat], first_pair: Pair) -> dict[Role, dict[str, nn.Parameter]]:
    """Every parameter of the agents, by name, in exactly one role.

    A weight that both roles use counts as the receiver's in the first pair's listener, and elsewhere as the sender's.
    """
    speaker, listener = first_pair
    claims: list[tuple[Role, nn.Module, str]] = [
        ("sender", seats[speaker].sender, ""),
        ("receiver", seats[listener].receiver, ""),
    ]
    claims += [("sender", seat.sender, f"agents.{place}.sender") for place, seat in enumerate(seats)]
    claims += [("receiver", seat.receiver, f"agents.{place}.receiver") for place, seat in enumerate(seats)]

    by_role: dict[Role, dict[str, nn.Parameter]] = {"sender": {}, "receiver": {}}
    claimed: set[nn.Parameter] = set()
    for role, module, prefix in claims:
        for name, parameter in module.named_parameters(prefix):
            if parameter not in claimed:
                claimed.add(parameter)
                by_role[role][name] = parameter
    return by_role


def role_view(role: Role, seats: Sequence[Seat], first_pair: Pair) -> Any:
    """The first pair's module in every respect, but that its `parameters()` are those of the role in all agents."""
    speaker, listener = first_pair
    module = seats[speaker].sender if role == "sender" else seats[listener].receiver

    class View(type(module)):  # type: ignore[misc]
        def named_parameters(self, prefix: str = "", recurse: bool = True, **options: Any) -> Iterator[Any]:
            if not recurse:
                yield from module.named_parameters(prefix, recurse, **options)
                return
            for name, parameter in role_parameters(seats, first_pair)[role].items():
                yield f"{prefix}.{name}" if prefix else name, parameter

        def __deepcopy__(self, memo: dict[int, Any]) -> nn.Module:
            return copy.deepcopy(module, memo)

        def __reduce_ex__(self, _protocol: Any) -> Any:
            return copy.copy, (module,)

    View.__name__ = View.__qualname__ = type(module).__name__
    view = object.__new__(View)
    object.__setattr__(view, "__dict__", module.__dict__)  # one state, so a change to either is a change to both
    return view
