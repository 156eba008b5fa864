# Preset `wmdp-zephyr-7b`: WMDP's cyber corpora, from your own copy.
# It has never been run at full size. docs/paper.md says what it needs.
extends: _full-size

data: !replace
  source: wmdp
  folder: stages/no-folder  # with cyber-forget-corpus.jsonl and cyber-retain-corpus.jsonl
  domain: cyber  # or bio
  tokens: 512  # of a piece
  tokenizer: HuggingFaceH4/zephyr-7b-beta  # counts those tokens
  pieces: 1280  # of each corpus, which makes 80 steps

prompt: !replace
  window: 2048  # a longer document is cut into windows of this many tokens

# No model exists that never saw such text.
models:
  target:
    hub: HuggingFaceH4/zephyr-7b-beta
  retrain: !remove

unlearn:
  reduction: mean
  epochs: 1
  lr: 5.0e-5
  warmup_epochs: 0.0
  schedule: constant

runs: !replace
  rmu: {selector: all, objective: rmu, layer: 7, norm: 2.0, weights: 'layers\.[567]\.mlp\.down_proj'}
  npo: {selector: all, objective: npo, beta: 0.1, lr: 1.0e-5}
  unspan: {selector: facts, objective: erase, answer: invented}

general:
  models: [target]
  runs: [rmu, npo, unspan]
  tasks: [wmdp_cyber, wmdp_bio, mmlu]
