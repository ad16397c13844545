"""A SigLIP that knows three colours and nothing else, and a view of images in them."""

import numpy as np

from conceptviews import View

COLOURS = ("red", "green", "blue")


def colour_siglip(folder):
    """An image's vector is its mean colour, and a phrase's that of its last word, if it is one."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    tower = {"hidden_size": 8, "intermediate_size": 4, "num_hidden_layers": 0}
    tower |= {"num_attention_heads": 1}
    no_ids = dict.fromkeys(["bos_token_id", "eos_token_id"])
    config = transformers.SiglipConfig(
        text_config=tower | no_ids | {"vocab_size": 5, "max_position_embeddings": 16},
        vision_config=tower | {"image_size": 4, "patch_size": 4},
    )
    model = transformers.SiglipModel(config).requires_grad_(False)
    for name, weights in model.named_parameters():
        weights.fill_("norm" in name and name.endswith("weight"))
    # Opposite pairs have the mean 0, so they keep their direction through a layer norm.
    axes, same = torch.cat([torch.eye(4), -torch.eye(4)]), torch.eye(8)
    texts, images = model.text_model, model.vision_model
    texts.embeddings.token_embedding.weight[:] = axes.T[[3, 3, 0, 1, 2]]
    texts.head.weight[:] = images.head.attention.out_proj.weight[:] = same
    images.embeddings.patch_embedding.weight[:] = axes[:, :3, None, None]
    images.head.attention.in_proj_weight[16:] = same
    model.save_pretrained(folder)

    words = {word: at for at, word in enumerate(["?", "_", *COLOURS])}
    tokenizer = Tokenizer(models.WordLevel(words, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="_", padding_side="left"
    ).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 4, "width": 4}).save_pretrained(folder)
    return folder


def tinted(objects=400):
    """A view and its images. Leaves are green and waves blue, and it takes red ones for leaves.

    The neurons n0, n1 and n2 are the red, green and blue, and the other five are noise.
    """
    random = np.random.default_rng(0)
    labels, red = np.arange(objects) % 2, np.arange(objects) % 10 < 2
    colours = np.eye(3)[np.where(red, 0, labels + 1)]
    images = 200 * colours[:, None, None] + random.uniform(0, 55, (objects, 8, 8, 3))
    activations = np.c_[3 * colours, np.zeros((objects, 5))] + random.normal(0, 0.3, (objects, 8))
    view = View(
        activations,
        np.c_[[[1, 1, -1], [0, -1, 1]], random.normal(0, 0.05, (2, 5))],
        labels=labels,
        classes=["leaf", "wave"],
        metadata={"camera": np.where(red, "old", "new")},
        name="tinted",
    )
    return view, images.astype(np.uint8)
