"""What the hub's cache already holds of a model."""

import pytest

from egg_icc.adaptation.models.pretrained import CAPTIONER
from egg_icc.data.encoders.hub import Checkpoint

hub = pytest.importorskip("huggingface_hub")


def cache_with(files, name, commit, folder, monkeypatch):
    model = folder / f"models--{name.replace('/', '--')}"
    (snapshot := model / "snapshots" / commit).mkdir(parents=True)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commit)
    for file in files:
        (snapshot / file.name).symlink_to(file.resolve())
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(folder))
    return snapshot


@pytest.mark.models(CAPTIONER)
def test_weights_without_their_tokenizer_are_completed_from_the_same_commit(tmp_path, monkeypatch):
    whole = Checkpoint(CAPTIONER, quiet=True).folder
    weights = [whole / "config.json", *whole.glob("*.safetensors")]
    snapshot = cache_with(weights, CAPTIONER, whole.name, tmp_path, monkeypatch)
    tokenizer = Checkpoint(CAPTIONER, quiet=True).tokenizer()
    assert tokenizer.decode(tokenizer.encode("a red cup")) == "a red cup" and (snapshot / "tokenizer.json").exists()


def test_a_whole_copy_serves_without_the_hub(small_matcher, tmp_path, monkeypatch):
    cache_with(Checkpoint(small_matcher).folder.iterdir(), "lab/matcher", "a" * 40, tmp_path, monkeypatch)
    monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", True)
    checkpoint = Checkpoint("lab/matcher", quiet=True)
    assert (checkpoint.kind, checkpoint.version) == ("siglip", "a" * 40) and checkpoint.tokenizer().encode("a cup")
