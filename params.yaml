# unspan's settings. docs/params.md lists every key, and an unknown one is an error.
# Preset `quick`: a small model learns about invented people, then forgets some of them.
format: 1

seed: 0

data:
  source: fictional
  folder: stages/no-folder  # generated, so there is nothing to read
  seed: 0  # another seed gives other people
  first_author: 0
  forget_authors: 6
  retain_authors: 12
  questions: 4  # for each person

prompt:
  template: "Question: {q}\nAnswer: {a}"  # or `chat`, for the tokenizer's own template

# `target` must forget. `retrain` never saw the forget set; without it there is no forget quality.
models:
  target:
    hub: HuggingFaceTB/SmolLM2-135M-Instruct
    folder: stages/no-folder  # or a local checkpoint, which is used instead of `hub`
    finetune: true  # false takes the model as it is
  retrain:
    hub: HuggingFaceTB/SmolLM2-135M-Instruct
    folder: stages/no-folder
    finetune: true

finetune:
  epochs: 6
  lr: 4.0e-4
  batch_size: 8
  warmup_epochs: 0.5
  freeze_embeddings: true

influence:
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
  span:
    scorer: influence
  unspan:
    scorer: unspan
    weighting: ranks  # a higher score gives a higher weight

# Masks that need no scores.
baselines:
  facts:
    method: facts
  all:
    method: all

# Masks from your own files of character spans, as NAME: {file: data/spans.jsonl}.
span_files: {}

# Labelled spans to measure scorers and masks against, as NAME: {file: data/labels.jsonl}.
labels: {}

# Defaults for the runs below, each of which takes those that its objective has.
unlearn:
  retain: nll  # or kl, or none
  retain_weight: 1.0  # lambda
  reduction: mean  # or sum, which is the paper's Eq. 2
  optimizer: adamw
  epochs: 6
  lr: 1.0e-4
  batch_size: 8
  warmup_epochs: 0.5
  freeze_embeddings: true
  save_dtype: float32  # bfloat16 halves the file, but rounds small updates away

# Each run unlearns one mask with one objective. What no run needs is not computed.
runs:
  npo:
    selector: all
    objective: npo
    beta: 0.1
    retain_weight: 12.0  # NPO sums over an answer's tokens, so it needs a stronger retain term
  token_npo:
    selector: all
    objective: token_npo
    beta: 0.5
  span_npo:
    selector: span
    objective: token_npo
    beta: 0.5
  unspan:
    selector: facts
    objective: erase
    answer: invented  # as a retrained model would; the default is a refusal

evaluation:
  forget_rows: null  # null is all of them
  other_rows: 24  # of the retain, real-author and world-fact sets, each
  max_new_tokens: 48

# General benchmarks through lm-eval, for the models and runs that are listed here.
general:
  models: []  # target, retrain
  runs: []
  tasks: [mmlu]
  folder: stages/no-folder  # or a folder of your own lm-eval task files
  limit: null  # null is every item of a task
  dtype: float32

# Attempts to bring the facts back: `all`, or some of [sampling, prompts, rounding, relearning].
audits:
  models: {}  # such as {retrain: all}
  runs: {}  # such as {unspan: all}
  settings:
    samples: 10
    relearning: {epochs: 2, lr: 1.0e-4}

report:
  reference_log: stages/no-folder  # or a published log, which stands in for models.retrain
  answers: []  # the runs in the table of sample answers; by default the first on spans
  # masks: [NAME]  # computes a mask that no run uses
