"""The settings of a repeated game. Each field is a flag of `python -m egg_icc.games.repeated`."""

import re
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Literal

from egg_icc.adaptation.settings import SPEAKER, AdapterSettings
from egg_icc.errors import InputError
from egg_icc.flags import Need, flag, flags_of
from egg_icc.runs.config import GameConfig, running

_game = partial(flag, group="the game")
_model = partial(flag, group="the items and the pretrained model")

TRIALS = "trials.csv"
PLAYERS = "players.json"

_HUMAN = Need("--partner human", lambda config: config.partner == "human")
_NEW_GAMES = Need("new games, not a --replay", lambda config: config.replay is None)
_SIMULATED_SPEAKER = Need(
    "a simulated speaker of captions",
    lambda config: config.partner == "simulated" and config.role == "listener" and not (config.replay or config.agent),
)
_MODELS_PARTNER = Need(
    "a simulated partner of --model",
    lambda config: config.model and config.partner == "simulated" and not config.replay,
)
_TABLE = Need("the table of --replay or --captions", lambda config: config.replay or config.captions)
_TEXT_FILE = Need(
    "--replay, --captions, --consent or --instructions",
    lambda config: config.replay or config.captions or config.consent or config.instructions,
)
_SMALL_CAPTIONER = Need(
    "the small captioner, and no --model or --agent", lambda config: not (config.model or config.agent)
)
_RESNET = Need("the small captioner on --captions, and no --model", lambda config: config.captions and not config.model)

_study = partial(flag, group="a study with people", needs=_HUMAN)


@dataclass(frozen=True, kw_only=True)
class RepeatedConfig(AdapterSettings, GameConfig):
    """Every setting of `play_repeated`: one field for each flag of `python -m egg_icc.games.repeated`."""

    GAME = "repeated"
    COORDINATES = ("role",)
    FILES = (TRIALS, PLAYERS)

    role: Literal["listener", "speaker"] = _game("listener", "the model's role")
    partner: Literal["simulated", "human"] = _game("simulated", "a human plays in the browser")
    replay: str | None = _game(None, "recorded games to play again: a table, or a folder of linked ones", source="data")
    contexts: Literal["challenging", "simple"] = _game(
        "challenging", "near neighbours, or different categories", needs=_NEW_GAMES
    )
    n_games: int | None = _game(
        None, "games to finish (default: 30, a whole replay, or 1,000 with people)", at_least=1, at_most=10_000
    )
    private_words: float = _game(
        0.7, "share of a speaker's words that it made up", at_least=0, at_most=1, needs=_SIMULATED_SPEAKER
    )
    always_adapt: bool = _game(False, "learn from failed trials too", needs=SPEAKER)
    random_seed: int = _game(0, "seeds the contexts, the partner and the updates", at_least=0, below=2**63)

    model: str | None = _model(
        None, "a captioner or matcher for pictures: a hub id, a folder, a fitted file or module:Class", source="data"
    )
    partner_model: str | None = _model(
        None, "the partner's model; by default SmolVLM speaks and SigLIP listens", source="data", needs=_MODELS_PARTNER
    )
    captions: str | None = _model(
        None, "your own pictures: COCO-format captions, or a table of files and captions", source="data"
    )
    columns: str | None = _model(
        None,
        "which columns have which role, as in game=gameid message=msg",
        needs=_TABLE,
        pairs=True,
        source="reading",
    )
    encoding: str | None = _model(
        None,
        "that file's encoding, if it is not UTF-8, UTF-16, UTF-32 or Windows-1252",
        changes="nothing",
        needs=_TEXT_FILE,
    )
    images: str | None = _model(None, "the folder of your pictures (default: the folder of --captions)", source="data")
    encoder: str = _model("microsoft/resnet-50", "the ResNet for those pictures: a hub id or a folder", needs=_RESNET)
    image_size: int = _model(
        224, "side in pixels at which the ResNet sees a picture", at_least=32, at_most=1024, needs=_RESNET
    )
    pretrain_epochs: int | None = _model(
        None,
        "passes over the captions (default: 5; more for a few pictures; 2 in a replay)",
        at_least=1,
        at_most=10_000,
        needs=_SMALL_CAPTIONER,
    )
    agent: str | None = _model(
        None, "a reference-game run whose agent listens, in place of the captioner", source="data"
    )
    stranger: str | None = _model(None, "another such run, whose agent speaks to --agent", source="data")

    id_parameter: str | None = _study(None, "the parameter of the link that holds a participant's id: PROLIFIC_PID")
    consent: str | None = _study(None, "a text file that participants must agree to", source="data")
    instructions: str | None = _study(None, "a text file in place of our instructions", source="data")
    completion_code: str | None = _study(None, "shown to those who finish", changes="nothing")
    completion_url: str | None = _study(None, "where they are sent; {id} stands for their id", changes="nothing")
    play_again: bool = _study(False, "let a participant play more games after the first", changes="nothing")

    engine: Literal["auto", "egg", "builtin"] = running("auto", "the training loop for pretraining")
    no_cuda: bool = running(False, "keep pretrained networks off the GPU; all else runs on the CPU")
    checkpoint_freq: int = running(0, "accepted for EGG's nest; every game is saved as it ends", at_least=0)
    host: str = running("127.0.0.1", "the address that the page is served on", needs=_HUMAN)
    port: int = running(8000, "its port; 0 takes a free one", at_least=0, at_most=65535, needs=_HUMAN)
    max_open_games: int = running(32, "people who may play at once", at_least=1, at_most=1000, needs=_HUMAN)

    def __post_init__(self) -> None:
        GameConfig.__post_init__(self)
        if (self.agent is None) != (self.stranger is None):
            raise InputError("--agent and --stranger go together: the first run's agent listens to the second's")
        if self.images is not None and self.captions is None and self.model is None:
            raise InputError("--images needs --model, a pretrained model, or --captions to pretrain a small one on")
        if self.model is not None and (self.agent is not None or self.images is self.captions is self.replay is None):
            raise InputError("--model plays on your pictures, so it needs --images and cannot go with --agent")
        sources = [name for name in ("replay", "agent", "captions") if getattr(self, name) is not None]
        if len(sources) > 1:
            raise InputError(f"--{sources[0]} and --{sources[1]} each bring their own items; give one of them")
        if sources in (["replay"], ["agent"]):
            if self.partner == "human":
                raise InputError(f"--{sources[0]} brings its own speaker, so it cannot go with --partner human")
            if self.role == "speaker" and self.model is None:
                raise InputError(f"with --{sources[0]} and no --model, the model listens; leave out --role speaker")
        self._check_study()

    def _check_study(self) -> None:
        for name, value in self.given().items():
            if flags_of(self)[name].needs is _HUMAN and not str(value).strip():
                raise InputError(f"--{name} is empty")
        if self.id_parameter is not None and not re.fullmatch(r"[\w.-]+", self.id_parameter):
            raise InputError(f"--id_parameter is a name alone, such as PROLIFIC_PID, not {self.id_parameter!r}")
        if self.completion_url is not None:
            if not re.fullmatch(r"https?://[^\s/]\S*", self.completion_url):
                raise InputError("--completion_url must start with https:// or http://, and have no spaces")
            if "{id}" in self.completion_url and self.id_parameter is None:
                raise InputError("{id} in --completion_url needs --id_parameter")

    def adapter_settings(self) -> dict[str, Any]:
        """The keywords for a `PartnerAdapter`."""
        settings = {field.name: getattr(self, field.name) for field in fields(AdapterSettings)}
        return settings | {"listen_to": self.listen_to or ("parts" if self.replay and not self.model else "message")}

    def departures(self) -> dict[str, Any]:
        """The defaults are the paper's. Its authors' code pools tokens, and it listens to the whole message."""
        also = {"pooling": "tokens", "listen_to": "message"}
        names = ["always_adapt", *(field.name for field in fields(AdapterSettings))]
        return {name: value for name, value in self.given().items() if name in names and value != also.get(name)}

    def name_words(self) -> tuple[str, ...]:
        return self.GAME, self.role, "replay" if self.replay else "stranger" if self.stranger else self.partner
