"""The pretrained captioner and the matcher, as tiny random models of their kinds."""

import itertools
import json
import shutil

import pytest
import torch

from egg_icc import InputError
from egg_icc.adaptation import Captioner, Describer, PartnerAdapter
from egg_icc.adaptation.experienced import Judge
from egg_icc.adaptation.matcher import Matcher
from egg_icc.adaptation.models import frozen_vlm
from egg_icc.adaptation.models.describer import Anchors
from egg_icc.adaptation.models.pretrained import open_model
from egg_icc.adaptation.models.pretraining import cached_captioner
from egg_icc.adaptation.objectives import incremental_kl

NAMES = ["blicket", "the blue dax", "a wug with a hat", "toma"]


def opened(name, photos):
    pretrained = open_model(name, quiet=True)
    return pretrained.model, torch.stack([*pretrained.items(sorted(photos.iterdir()), quiet=True).values()])


@pytest.fixture
def taught(small_captioner, photos):
    model, items = opened(small_captioner, photos)
    adapter = PartnerAdapter(model, items, lr=0.01, beam_width=4)
    for target in [0, 1, 2, 3] * 2:
        adapter.update(NAMES[target], items[:4], target)
    return adapter, items


def test_packed_and_cached_states_give_what_the_whole_network_gives(small_captioner, photos):
    from transformers import Idefics3ForConditionalGeneration

    model, items = opened(small_captioner, photos)
    network, body, codes = (
        Idefics3ForConditionalGeneration.from_pretrained(small_captioner),
        model._body,
        model.encode(items),
    )
    messages = [model.read(text) for text in ("a red cup", "a red hat on the dog", "a", "toma")]
    ours = model.next_log_probs(messages, codes[[0, 0, 1, 2]]).split([*map(len, messages)])
    for message, picture, found in zip(messages, model._pictures(codes[[0, 0, 1, 2]]), ours, strict=True):
        before, after = body.tokens(frozen_vlm._BEFORE), body.tokens(frozen_vlm._AFTER) + message[:-1]
        embeddings = torch.cat([body.embed(before), picture.embeddings, body.embed(after)])
        logits = network.lm_head(network.model.text_model(inputs_embeds=embeddings[None]).last_hidden_state[0])
        assert torch.allclose(found, logits[-len(message) :].log_softmax(dim=1), atol=1e-4)


def test_one_bucket_for_all_other_tokens_changes_no_value_and_no_gradient(taught):
    adapter, items = taught
    model, initial = adapter._model, adapter._prior.model
    codes, messages = model.encode(items), [model.read(text) for text in ("toma", "a red cup", "the blue dax")]
    captions = model.greedy(codes[4:])

    def loss(scores, remembered):
        likelihoods, anchored = scores(model, messages, codes[:3], Anchors(codes[4:], captions, remembered))
        kl = incremental_kl(*anchored)
        return likelihoods, kl, *torch.autograd.grad(likelihoods.sum() + kl, [*model.parameters()])

    plain = loss(Describer.scores, initial.next_log_probs(captions, codes[4:]).detach())
    assert plain[1] > 0.01
    for ours, theirs in zip(loss(type(model).scores, model.remember(captions, codes[4:])), plain, strict=True):
        assert torch.allclose(ours, theirs, atol=2e-3, rtol=1e-3)


def test_the_captioner_learns_names_and_keeps_them_through_a_file(taught, tmp_path):
    adapter, items = taught
    adapter.save(tmp_path / "partner.pt")
    other = adapter.fresh(1)
    assert [other.speak(item) for item in items[:4]] != [adapter.speak(item) for item in items[:4]]
    other.restore(tmp_path / "partner.pt")
    assert [int(other.listen(name, items[:4]).argmax()) for name in NAMES] == [0, 1, 2, 3]
    assert other.speak(items[0]) == adapter.speak(items[0]) == "blicket"


def test_the_matcher_remembers_names_and_forgives_a_slip(small_matcher, photos):
    model, items = opened(small_matcher, photos)
    matcher, context = Matcher(model), items[:4]
    for target, name in enumerate(NAMES):
        matcher.update(name, context, target)
    assert [int(matcher.listen(name, context).argmax()) for name in ("blickett", "dax", "hat", "TOMA!")] == [0, 1, 2, 3]
    assert torch.equal(matcher.fresh(0).listen("dax", context), Matcher(model, learns=False).listen("dax", context))


def test_the_matcher_cannot_rule_out_the_targets_that_a_repetition_has_used(small_matcher, photos):
    model, items = opened(small_matcher, photos)
    context, later = items[:4], []
    for order in itertools.islice(itertools.permutations(range(4)), 0, 24, 7):
        matcher = Matcher(model)
        for target in order:
            assert torch.equal(matcher.listen("a cup", context), Matcher(model).listen("a cup", context))
            matcher.update(NAMES[target], context, target)
        for target in order[:3]:  # three targets of the second repetition, which bring no news
            matcher.update(NAMES[target], context, target)
        later.append(matcher.cues("a cup", context)[:, [0, 3, 4]])
    assert all(torch.allclose(cues, later[0]) for cues in later)


def test_a_model_that_is_missing_or_of_the_wrong_kind_is_named(small_matcher, tmp_path):
    (tmp_path / "bert").mkdir()
    (tmp_path / "bert" / "config.json").write_text(json.dumps({"model_type": "bert"}))
    shutil.copytree(small_matcher, tmp_path / "pickled")
    (tmp_path / "pickled" / "model.safetensors").rename(tmp_path / "pickled" / "pytorch_model.bin")
    mistakes = {
        tmp_path / "nowhere": "cannot load --model .*nowhere, as a hub id or as a folder",
        tmp_path: "cannot load --model.*config.json",
        tmp_path / "bert": "is a bert model",
        tmp_path / "pickled": "no safetensors",
        "json:Nothing": "cannot load --model json:Nothing",
        "builtins:dict": "must make an egg_icc.adaptation.Describer",
    }
    for name, cause in mistakes.items():
        with pytest.raises(InputError, match=cause):
            open_model(str(name))


def test_code_that_comes_with_a_model_is_not_run(small_matcher, tmp_path):
    folder = shutil.copytree(small_matcher, tmp_path / "model")
    (folder / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name, kind, own in (
        ("config", "AutoModel", "theirs.A"),
        ("tokenizer_config", "AutoTokenizer", ["theirs.A", None]),
    ):
        path = folder / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_map": {kind: own}}))
    assert open_model(str(folder)).model.read(["a cup"]).shape == (1, 32) and not (tmp_path / "ran").exists()


class Drawn(Captioner):
    def __init__(self):
        super().__init__(["a"], n_features=2)


@pytest.mark.parametrize("load", [lambda: open_model(f"{__name__}:Drawn"), Judge], ids=["own model", "matcher"])
def test_loading_a_model_leaves_the_generators_of_every_device_as_they_were(monkeypatch, load):
    """The accelerators are stand-ins that have only a state."""
    states = {"cuda": "the caller's", "mps": "the caller's"}
    for name, device in {"cuda": torch.cuda, "mps": torch.mps}.items():
        seed = "manual_seed_all" if name == "cuda" else "manual_seed"
        for setter in (seed, "set_rng_state"):
            monkeypatch.setattr(device, setter, lambda state, *_, name=name: states.update({name: state}))
        monkeypatch.setattr(device, "get_rng_state", lambda *_, name=name: states[name])
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    on_the_cpu = torch.get_rng_state()
    load()
    assert states == {"cuda": "the caller's", "mps": "the caller's"}
    assert torch.equal(torch.get_rng_state(), on_the_cpu)


def test_a_cache_that_cannot_be_written_is_named_and_changes_no_weight(tmp_path, monkeypatch, capsys):
    def captioner():
        return cached_captioner(torch.eye(4), [["a red star", "a moon"]] * 4, n_epochs=1, engine="builtin").state_dict()

    captioner()
    cached = captioner()
    (tmp_path / "home").write_text("a file, below which not even root can make a folder")
    monkeypatch.setenv("EGG_ICC_CACHE", str(tmp_path / "home" / "cache"))
    torch.testing.assert_close(captioner(), cached, rtol=0, atol=0)
    assert "Set EGG_ICC_CACHE" in capsys.readouterr().err
