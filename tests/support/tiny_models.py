"""Tiny models of Transformers with random weights, and texts for them."""

import numpy as np

WORDS = ["a", "the", "dog", "cat", "runs", "sleeps", "eats", "never", "fast", "here"]
VOCABULARY = {word: at for at, word in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", *WORDS])}
SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "initializer_range": 0.5,
    "num_labels": 3,
}


def sentences(count, seed=0, longest=7):
    random = np.random.default_rng(seed)
    return [" ".join(random.choice(WORDS, random.integers(2, longest))) for _ in range(count)]


def tokenizer(inputs=("input_ids", "token_type_ids", "attention_mask"), **options):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.WordLevel(VOCABULARY, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", [("[CLS]", 0), ("[SEP]", 2)]
    )
    tokens = {"pad_token": "[PAD]", "unk_token": "[UNK]"} | options
    return PreTrainedTokenizerFast(tokenizer_object=core, model_input_names=list(inputs), **tokens)


def text_model(kind="bert", **options):
    import transformers as hf

    hf.set_seed(0)
    usual = {"vocab_size": len(VOCABULARY), "max_position_embeddings": 20, "pad_token_id": 1}
    config = hf.AutoConfig.for_model(kind, **SIZES | usual | options)
    return hf.AutoModelForSequenceClassification.from_config(config).eval()


def with_lora(model):
    """A PEFT model whose adapter changes the answers."""
    import peft

    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)
    return peft.get_peft_model(model, config).eval()


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder
