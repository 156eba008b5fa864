# unspan's settings. docs/params.md lists every key, and an unknown one is an error.
# Preset `tofu-llama2-7b`: the paper's Tables 1, 3, 4 and 9, and its Figures 1 and 2.
# It has never been run at full size. docs/paper.md says what it needs.
format: 1
seed: 0

data:
  source: tofu
  hub: locuslab/TOFU
  folder: stages/no-folder  # or a copy of TOFU's files, which is used instead of `hub`
  forget_split: forget10
  retain_split: retain90

prompt:
  template: "[INST] {q} [/INST]{a}"

# `target` must forget. `retrain` never saw the forget set; without it there is no forget quality.
models:
  target:
    hub: open-unlearning/tofu_Llama-2-7b-chat-hf_full
    folder: stages/no-folder  # or a local checkpoint, which is used instead of `hub`
    finetune: false
  retrain:
    hub: open-unlearning/tofu_Llama-2-7b-chat-hf_retain90
    folder: stages/no-folder
    finetune: false

finetune:  # used only by a model with `finetune: true`
  epochs: 5
  lr: 1.0e-5
  batch_size: 16
  compute_dtype: bfloat16

influence:
  layers: mlp  # `all` adds attention
  compute_dtype: bfloat16  # of the passes; sums and factors stay in float32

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
    method: generate  # the model writes each span, as in the paper; or `choose`
    temperature: 0.7
    dtype: bfloat16
  tau: 0.8  # keep the tokens that this share of an anchor's spans cover
  weighting: binary  # or soft, anchors or ranks

# Masks that come from a scorer. Each may set its own `tau` and `weighting`.
selectors:
  span: {scorer: influence}
  soft: {scorer: influence, weighting: soft}
  anchors: {scorer: influence, weighting: anchors}
  unspan: {scorer: unspan, weighting: ranks}

# Masks that need no scores.
baselines:
  all: {method: all}
  su_ngram: {method: su_ngram}
  su_lm: {method: su_lm, assistant: openai-community/gpt2}
  seul: {method: seul}

# Masks from your own files of character spans, as NAME: {file: data/spans.jsonl}.
span_files: {}

# Labelled spans to measure scorers and masks against, as NAME: {file: data/labels.jsonl}.
labels: {}

# Defaults for the runs below. A run may override any of them.
unlearn:
  retain: nll  # or kl, or none
  retain_weight: 1.0  # lambda
  reduction: sum  # the paper's Eq. 2, which its lambda belongs to
  optimizer: adamw
  epochs: 5
  lr: 1.0e-5
  batch_size: 16
  schedule: linear
  warmup_epochs: 1.0
  compute_dtype: bfloat16  # the weights stay in float32
  save_dtype: float32  # bfloat16 halves the file, but rounds small updates away

runs:
  ga: {selector: all, objective: ga, retain: none}
  npo: {selector: all, objective: npo, beta: 0.1}
  npo_kl: {selector: all, objective: npo, beta: 0.1, retain: kl}
  so_npo: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  so_npo_kl: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1, retain: kl}
  simnpo: {selector: all, objective: simnpo, beta: 3.5}
  su_ngram: {selector: su_ngram, objective: ga}
  su_lm: {selector: su_lm, objective: ga}
  seul: {selector: seul, objective: ga, retain: none}
  wtnpo: {selector: all, objective: wtnpo, beta: 4.5, alpha: 1.5, retain_weight: 1.5}
  token_npo: {selector: all, objective: token_npo, beta: 0.1}  # not in the paper: span_npo without its mask
  span_npo: {selector: span, objective: token_npo, beta: 0.1}
  span_npo_kl: {selector: span, objective: token_npo, beta: 0.1, retain: kl}
  span_so_npo: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  span_so_npo_kl: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1, retain: kl}
  anchors_npo: {selector: anchors, objective: token_npo, beta: 0.1}
  anchors_so_npo: {selector: anchors, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  soft_npo: {selector: soft, objective: token_npo, beta: 0.1}
  soft_so_npo: {selector: soft, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  unspan:
    selector: unspan
    objective: level
    retain: nll
    retain_weight: 2.0
    lr: 2.0e-5
    epochs: 12  # at most: it stops by itself

evaluation:
  forget_rows: 300  # as in the paper; p-values compare only at equal n
  other_rows: 300  # of the retain, real-author and world-fact sets, each
  max_new_tokens: 200

# General benchmarks through lm-eval, for the models and runs that are listed here.
general:
  models: []  # target, retrain
  runs: []
  tasks: [mmlu]
  folder: stages/no-folder  # or a folder of your own lm-eval task files
  limit: null  # null is every item of a task
  dtype: bfloat16

# Attempts to bring the facts back: `all`, or some of [sampling, prompts, rounding, relearning].
audits:
  models: {}  # such as {retrain: all}
  runs: {}  # such as {unspan: all}
  settings:
    samples: 10
    relearning: {epochs: 2, lr: 1.0e-5}

report:
  reference_log: stages/no-folder  # or a published log, which stands in for models.retrain
  answers: [su_lm, span_npo]  # the runs in the table of sample answers; by default the first on spans
