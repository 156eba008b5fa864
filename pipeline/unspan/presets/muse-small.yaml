# Preset `muse-small`: the openings of some MUSE-News texts, sized for a small model on a CPU.
extends: quick

data: !replace
  source: muse
  hub: muse-bench/MUSE-News
  folder: stages/no-folder  # or a copy as CONFIG/SPLIT.json, which is used instead of `hub`
  forget_split: privleak/forget
  retain_split: privleak/retain
  first_text: 0
  texts: 48  # of each split, holdout too
  tokens: 128  # of each text; VerbMem continues the first half
  tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct  # counts those tokens

prompt: !replace
  window: 2048  # a longer document is cut into windows of this many tokens

# `target` must forget. `retrain` never saw the forget set; without it there is no PrivLeak.
models: {}

finetune:
  epochs: 8
  lr: 5.0e-4
  batch_size: 4

span:
  tau: 0.7

unlearn:
  retain: kl  # or nll, or none
  epochs: 4
  batch_size: 4

# Each run's lr and retain_weight are the best of three trials: see docs/results.md.
runs: !replace
  npo_kl: {selector: all, objective: npo, beta: 0.1, retain_weight: 12.0}
  span_npo_kl: {selector: span, objective: token_npo, beta: 0.5, retain_weight: 1.7}
  span_so_npo_kl: {selector: span, objective: token_npo, beta: 0.5, optimizer: sophia, weight_decay: 0.1, lr: 7.1e-5}
  unspan:
    selector: facts
    objective: erase
    answer: invented

evaluation:
  forget_rows: null  # of each VerbMem and PrivLeak set; null is all of them
  other_rows: 20  # of each KnowMem set
  max_new_tokens: 64  # for VerbMem
