"""Translates examples into English with sequence-to-sequence models that the user names."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import transformers
from tqdm import tqdm

from esgscore.errors import ModelError
from esgscore_training.examples import Example

_BATCH, _MOST_TOKENS = 16, 256


def translated(examples: Sequence[Example], models: Mapping[str, str], prompt: str, store: Path) -> list[Example]:
    """`models` are by language. Each example keeps its language, and `store` keeps finished batches."""
    store.mkdir(parents=True, exist_ok=True)
    done: dict[tuple[str, str, str], str] = {}
    for path in store.glob("*.json"):
        done |= {tuple(key): english for key, english in json.loads(path.read_bytes())}
    for language, name in models.items():
        texts = sorted(
            {e.text for e in examples if e.language == language and (name, prompt, e.text) not in done}, key=len
        )
        if not texts:
            continue
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name)
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load {name} as a translation model: {error}") from error
        for start in tqdm(range(0, len(texts), _BATCH), f"translating {language}", leave=False, disable=None):
            batch = texts[start : start + _BATCH]
            inputs = tokenizer(
                [prompt + text for text in batch],
                padding=True,
                truncation=True,
                max_length=_MOST_TOKENS,
                return_token_type_ids=False,
                return_tensors="pt",
            )
            tokens = model.generate(**inputs, max_new_tokens=_MOST_TOKENS, num_beams=1, do_sample=False)
            english = tokenizer.batch_decode(tokens, skip_special_tokens=True)
            fresh = {(name, prompt, text): result for text, result in zip(batch, english, strict=True)}
            partial = store / "partial"
            partial.write_text(json.dumps(list(fresh.items())), encoding="utf-8")
            partial.replace(store / f"{len(done)}.json")
            done |= fresh
    return [replace(e, text=done[models[e.language], prompt, e.text]) if e.language in models else e for e in examples]
