"""Pretrained models of the real kinds, but tiny and random, and some pictures for them."""

import numpy as np
import pytest
import torch
from PIL import Image

TEXT = "a red cup on the table . the blue dog with a hat . blicket dax wug toma . It shows one short picture"
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def _tokenizer():
    transformers, tokenizers = pytest.importorskip("transformers"), pytest.importorskip("tokenizers")
    bytewise = tokenizers.ByteLevelBPETokenizer()
    bytewise.train_from_iterator([f" {TEXT}"], vocab_size=400, min_frequency=1, show_progress=False)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=bytewise._tokenizer, pad_token="!")


def save_senses(folder):
    transformers, tokenizer = pytest.importorskip("transformers"), _tokenizer()
    torch.manual_seed(0)
    transformers.Dinov2Model(transformers.Dinov2Config(**SIZES, image_size=168, patch_size=56)).save_pretrained(
        folder / "eye"
    )
    transformers.BertModel(transformers.BertConfig(**SIZES, vocab_size=len(tokenizer))).save_pretrained(folder / "ear")
    tokenizer.save_pretrained(folder / "ear")
    return {"picture_model": str(folder / "eye"), "text_model": str(folder / "ear")}


def save_small(folder, kind):
    transformers, tokenizer = pytest.importorskip("transformers"), _tokenizer()
    vision = {**SIZES, "image_size": 16, "patch_size": 4, "initializer_range": 0.3}
    text = {**SIZES, "vocab_size": len(tokenizer), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1}
    torch.manual_seed(0)
    if kind == "matcher":
        network = transformers.SiglipModel(transformers.SiglipConfig(text_config=text, vision_config=vision))
    else:
        text |= {"model_type": "llama", "initializer_range": 0.3}
        config = transformers.Idefics3Config(text_config=text, vision_config=vision, pad_token_id=0)
        network = transformers.Idefics3ForConditionalGeneration(config)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_pictures(folder, n=8):
    folder.mkdir(exist_ok=True)
    for number, pixels in enumerate(np.random.default_rng(0).integers(256, size=(n, 2, 2, 3), dtype=np.uint8)):
        Image.fromarray(pixels).resize((24, 16)).save(folder / f"{number}.png")
    return folder
