"""Bring your own captioner: this one knows only colours, and learns the rest from its partner.

python -m examples.own_captioner
python -m egg_icc.games.repeated --model examples.own_captioner:Colourist --images photos --partner human --lr 0.05
"""

import numpy as np
import torch
from PIL import Image, ImageColor

from egg_icc.adaptation import Describer, PartnerAdapter

COLOURS = ["red", "green", "blue", "yellow", "black", "white"]
WORDS = ["<end>", "thing", "sky", "grass", "fire", "sun", *COLOURS]


class Colourist(Describer):
    """An item is a picture's mean colour. Every word of a message has the same distribution."""

    n_features, picture_side = 3, 16

    def __init__(self):
        super().__init__()
        self.to_words = torch.nn.Linear(3, len(WORDS))  # it requires gradients, so it adapts
        known = torch.tensor([ImageColor.getrgb(name) for name in COLOURS]) / 127.5 - 1
        self.to_words.weight.data = torch.cat([torch.zeros(len(WORDS) - len(COLOURS), 3), known])
        self.to_words.bias.data = torch.tensor([2.5] + [0.0] * (len(WORDS) - 1))

    def look(self, pictures):
        return torch.tensor(np.array(pictures)).float().mean(dim=(1, 2)) / 127.5 - 1

    def read(self, message):
        return *(WORDS.index(word if word in WORDS[1:] else "thing") for word in message.lower().split()), self.end

    def write(self, symbols):
        return " ".join(WORDS[symbol] for symbol in symbols)

    def next_log_probs(self, messages, codes):
        lengths = torch.tensor([len(message) for message in messages])
        return self.to_words(codes).log_softmax(dim=1).repeat_interleave(lengths, dim=0)


def main():
    model = Colourist()
    items = model.look([Image.new("RGB", (16, 16), colour) for colour in COLOURS])
    adapter, context = PartnerAdapter(model, items, lr=0.05), items[:4]
    before = float(adapter.listen("sky", context)[2])
    for _ in range(3):
        adapter.update("sky", context, target=2)
    after = float(adapter.listen("sky", context)[2])
    print(
        f"It calls the first picture {adapter.speak(context[0])}. P(blue | sky) went from {before:.2f} to {after:.2f}."
    )
    return before, after


if __name__ == "__main__":
    main()
