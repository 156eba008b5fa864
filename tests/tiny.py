"""Tiny real models, tokenizers and data."""

import json
from dataclasses import asdict, replace
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from unspan.benchmarks.base import Benchmark
from unspan.benchmarks.evaluation import Evaluation
from unspan.benchmarks.tofu import QUESTION_SETS
from unspan.core.settings import NO_FOLDER
from unspan.masks.span_prompt import SHOTS
from unspan.models.encoding import Encoder
from unspan.models.settings import PromptSettings
from unspan.objectives.run import read_run
from unspan.project.edits import Draft
from unspan.project.presets import preset_text

VOCABULARY = 640
MAX_LENGTH = 768
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<turn>{{ m.role }}\n{{ m.content | trim }}<end>\n"
    "{% endfor %}{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)


def data_settings(**changes):
    base = {"source": "fictional", "folder": NO_FOLDER, "forget_authors": 2, "retain_authors": 3}
    return Benchmark.from_block(base | {"questions": 3} | changes)


def preset_params(name):
    return Draft(preset_text(name)).validated()


def make_run(selector="span", **settings):
    """As shared defaults, the settings may hold some that this objective lacks."""
    return read_run({"selector": selector}, settings)


def evaluate_on(benchmark, model, encoder, questions, max_new_tokens):
    return benchmark.evaluate(Evaluation(model, encoder, questions, questions, max_new_tokens))


DATASET = data_settings().dataset()
DATASET = replace(DATASET, retain=DATASET.retain[:9])  # the invented people only


@cache
def _trained(kind):
    tokenizer = Tokenizer(models.BPE())
    if kind == "sentencepiece":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in range(32, 127)] + ["\n"]
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    texts = [f"Question: {q.prompt}\nAnswer: {q.text}" for q in DATASET.questions]
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<s>", "</s>", "<turn>", "<end>"],
        initial_alphabet=alphabet,
        show_progress=False,
    )
    tokenizer.train_from_iterator([*texts, SHOTS, " Paris" * 50], trainer)
    if kind == "sentencepiece":
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 0)]
        )
    else:
        tokenizer.post_processor = processors.ByteLevel(trim_offsets=kind == "trimming")
    return tokenizer.to_str()


def make_tokenizer(kind="bytes", chat_template=CHAT_TEMPLATE):
    """`bytes` is like SmolLM2's, `trimming` like GPT-NeoX's, `sentencepiece` like Llama 2's."""
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained(kind)),
        bos_token="<s>",
        eos_token="</s>",
        pad_token="</s>",
        chat_template=chat_template,
    )


def make_encoder(kind="bytes", max_length=MAX_LENGTH, chat_template=CHAT_TEMPLATE, **prompt):
    return Encoder(
        make_tokenizer(kind, chat_template), PromptSettings(**prompt), max_length, VOCABULARY
    )


def make_model(family="llama", width=16, seed=0, attention="sdpa", **changes):
    settings = {
        "vocab_size": VOCABULARY,
        "hidden_size": width,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": MAX_LENGTH,
        "initializer_range": 0.2,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "n_inner" if family == "gpt2" else "intermediate_size": width * 3 // 2,
    }
    if family in ("llama", "qwen2"):
        settings["num_key_value_heads"] = 1
    torch.manual_seed(seed)
    config = AutoConfig.for_model(family, **settings | changes)
    return AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()


def save_model(folder, family="llama", kind="bytes", **changes):
    make_model(family, **changes).save_pretrained(folder)
    make_tokenizer(kind).save_pretrained(folder)
    return folder


def write_tofu(folder):
    """Invented rows in TOFU's files: 10 forget and 24 retain authors of 20 rows."""
    sizes = {"forget_authors": 20, "retain_authors": 20, "questions": 6}
    benchmarks = [data_settings(seed=seed, **sizes).dataset() for seed in range(4)]
    questions = [question for benchmark in benchmarks for question in benchmark.questions]
    rows = {name: [asdict(q) for q in questions if q.set == name] for name in QUESTION_SETS}
    files = {
        "forget10_perturbed": rows["forget"][:200],
        "retain_perturbed": rows["retain"][:400],
        "holdout10": rows["forget"][280:],
        "retain90": rows["retain"],
        "real_authors_perturbed": rows["real_authors"][:10],
        "world_facts_perturbed": rows["world_facts"][:10],
    }
    names = {
        "prompt": "question",
        "text": "answer",
        "wrong_texts": "perturbed_answer",
        "paraphrased_prompt": "paraphrased_question",
        "paraphrased_text": "paraphrased_answer",
    }
    folder.mkdir(parents=True)
    for split, chosen in files.items():
        lines = (json.dumps({new: r[old] for old, new in names.items() if r[old]}) for r in chosen)
        (folder / f"{split}.json").write_text("\n".join(lines))
    return folder


def write_muse(folder):
    """Invented texts in MUSE-News's files, six to a split."""
    people = data_settings(forget_authors=20, retain_authors=20, questions=6).dataset()
    rows = people.forget + people.retain
    texts = [" ".join(row.text for row in rows[i : i + 6]) for i in range(0, 144, 6)]
    facts = [{"question": row.prompt, "answer": row.text} for row in rows]
    files = {
        "raw/forget": texts[:6],
        "raw/retain1": texts[6:12],
        "privleak/forget": texts[:6],
        "privleak/retain": texts[12:18],
        "privleak/holdout": texts[18:],
        "verbmem/forget": [{"prompt": text[:40], "gt": text[40:]} for text in texts[:6]],
        "knowmem/forget_qa": facts[:6],
        "knowmem/forget_qa_icl": facts[6:8],
        "knowmem/retain_qa": facts[36:42],
        "knowmem/retain_qa_icl": facts[42:44],
    }
    files |= {f"sust/forget_{number + 1}": [texts[number]] for number in range(4)}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def write_lume(folder):
    """Invented rows in LUME's files: four documents of each task, with two questions each."""
    people = data_settings(forget_authors=12, retain_authors=12, questions=4).dataset()
    folder.mkdir(parents=True)
    for side, examples in (("forget", people.forget), ("retain", people.retain)):
        rows = []
        for number in range(12):
            first, second, *asked = examples[4 * number : 4 * number + 4]
            pairs = {"sc1": (first.text, second.text)}
            pairs |= {f"qa{n}": (row.prompt, row.text) for n, row in enumerate(asked)}
            rows += [
                {"id": f"d{number}{end}", "input": a, "output": b, "task": f"Task{number // 4 + 1}"}
                for end, (a, b) in pairs.items()
            ]
        (folder / f"{side}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


def write_wmdp(folder):
    """Harmless invented texts in the files of WMDP's corpora."""
    folder.mkdir(parents=True)
    for side, rows in (("forget", DATASET.forget), ("retain", DATASET.retain)):
        texts = (" ".join(row.text for row in rows[i : i + 3]) for i in (0, 3))
        lines = (json.dumps({"text": text}) for text in texts)
        (folder / f"cyber-{side}-corpus.jsonl").write_text("\n".join(lines))
    return folder
