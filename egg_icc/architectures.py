"""The networks that `arch` can name. They are given by their place, so that `--help` does not import torch."""

ARCHITECTURES = {
    "transformer": "egg_icc.agents.transformer:Transformer",
    "rnn": "egg_icc.agents.lstm:LSTM",
    "gru": "egg_icc.agents.gru:GRU",
    "slots": "egg_icc.agents.slots:Slots",
    "linear": "egg_icc.agents.linear:Linear",
}
POSITION_SCALES = {"random": 0.1, "identity": 1.0}
"""The usual size of a Transformer's positions, for each start of its attention."""
