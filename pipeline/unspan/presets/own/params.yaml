# unspan's settings. docs/params.md lists every key, and an unknown one is an error.
# Your own model and files: docs/guide.md walks through such a project.
format: 1
seed: 0

data:
  source: files
  folder: data/input  # DVC tracks it; before an edit there, run `dvc unprotect data/input`
  forget:
    file: forget.csv
  retain:
    file: retain.csv
  held_out: 0.2  # this share of the retain rows only measures harm

prompt:
  template: chat  # the tokenizer's own, or a text such as "Question: {q}\nAnswer: {a}"

models:
  target:
    hub: owner/model
    folder: stages/no-folder  # or a local checkpoint or adapter, which is used instead of `hub`
    finetune: false  # true would first teach it both files

finetune: {}

influence:
  fit: true  # false spares the paper's factors, once no scorer has `method: influence`
  layers: mlp  # `all` adds attention

scorers:
  influence:
    method: influence
    damping: 0.1  # times each layer's mean eigenvalue
  unspan:
    method: fragility
    draws: 8  # of noise on the weights

span:
  anchors: rank  # how scores are scaled before the softmax: rank, standard or none
  k: 10  # spans sampled for each anchor
  sampler:
    method: choose  # among valid spans; `generate` lets the model write them, as in the paper
    temperature: 0.7
    words: 5  # a span reaches at most this far on either side of its anchor
  tau: 0.8  # keep the tokens that this share of an anchor's spans cover
  weighting: binary  # or soft, anchors or ranks

# Masks that come from a scorer. Each may set its own `tau` and `weighting`.
selectors:
  unspan:
    scorer: unspan
    weighting: ranks  # a higher score gives a higher weight
  span:
    scorer: influence

# Masks that need no scores.
baselines:
  all:
    method: all

# Masks from your own files of character spans, as NAME: {file: data/spans.jsonl}.
span_files: {}

# Labelled spans to measure scorers and masks against, as NAME: {file: data/labels.jsonl}.
labels: {}

# Defaults for the runs below. `unspan init` fitted each epochs, lr and batch_size to the model and files.
unlearn:
  objective: token_npo
  beta: 0.5
  retain: nll  # or kl, or none
  retain_weight: 1.0  # lambda
  epochs: 5
  lr: 1.0e-4
  batch_size: 8
  warmup_epochs: 1.0
  freeze_embeddings: true
  lora: null  # {rank: 16} needs less memory, and is saved merged
  save_dtype: float32  # bfloat16 halves the file, but rounds small updates away

runs:
  unspan:
    selector: unspan
    objective: level
    retain: nll
    retain_weight: 2.0
    lr: 2.0e-4
    epochs: 12  # at most: it stops by itself
  span_npo:
    selector: span

evaluation:
  forget_rows: null  # null is all of them
  other_rows: 500  # of the retain and the held-out rows, each
  max_new_tokens: 64

# General benchmarks through lm-eval, for the models and runs that are listed here.
general:
  models: []  # target
  runs: []
  tasks: [mmlu]
  folder: stages/no-folder  # or a folder of your own lm-eval task files
  limit: null  # null is every item of a task
  dtype: float32

# Attempts to bring the facts back: `all`, or some of [sampling, prompts, rounding, relearning].
audits:
  models: {}  # such as {target: all}
  runs: {}  # such as {unspan: all}
  settings:
    samples: 10
    relearning: {epochs: 2, lr: 1.0e-4}

report:
  reference_log: stages/no-folder  # for benchmarks only
  answers: []  # the runs in the table of sample answers; by default the first on spans
