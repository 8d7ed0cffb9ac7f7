"""Save scikit-learn's 1,797 handwritten digits as a folder of ten kinds, for `--dataset digits --encoder cnn`.

The split is fixed, so that no choice of seed brings a test picture into training or validation.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

DARKEST = 16


def main(folder):
    digits = load_digits()
    rows = np.arange(len(digits.target))
    rest, test = train_test_split(rows, test_size=0.2, stratify=digits.target, random_state=0)
    train, val = train_test_split(rest, test_size=0.15, stratify=digits.target[rest], random_state=0)
    for part, some in {"train": train, "val": val, "test": test}.items():
        for row in some:
            path = folder / part / str(digits.target[row]) / f"{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.uint8(255 - 255 * digits.images[row] / DARKEST)).save(path)
    print(f"saved {len(rows):,} pictures in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "digits"))
