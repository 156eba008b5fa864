# Preset `muse-llama2-7b`: the paper's Tables 2 and 8.
# It has never been run at full size. docs/paper.md says what it needs.
extends: _full-size

data: !replace
  source: muse
  hub: muse-bench/MUSE-News
  folder: stages/no-folder  # or a copy as CONFIG/SPLIT.json, which is used instead of `hub`
  forget_split: raw/forget
  retain_split: raw/retain1

prompt: !replace
  window: 2048  # a longer document is cut into windows of this many tokens

# `target` must forget. `retrain` never saw the forget set; without it there is no PrivLeak.
models:
  target:
    hub: muse-bench/MUSE-News_target
    tokenizer: meta-llama/Llama-2-7b-hf
  retrain:
    hub: muse-bench/MUSE-News_retrain
    tokenizer: meta-llama/Llama-2-7b-hf

finetune:
  epochs: 10
  batch_size: 8

span:
  tau: 0.7

baselines:
  su_ngram: {method: su_ngram}
  su_lm: {method: su_lm, assistant: openai-community/gpt2}
  seul: {method: seul}

unlearn:
  epochs: 10
  batch_size: 8
  warmup_epochs: 0.0
  schedule: constant
  weight_decay: 0.0

runs: !replace
  npo: {selector: all, objective: npo, beta: 0.1}
  npo_kl: {selector: all, objective: npo, beta: 0.1, retain: kl}
  so_npo: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  so_npo_kl: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1, retain: kl}
  simnpo: {selector: all, objective: simnpo, beta: 3.5}
  su_ngram: {selector: su_ngram, objective: ga}
  su_lm: {selector: su_lm, objective: ga}
  seul: {selector: seul, objective: ga, retain: none}
  wtnpo: {selector: all, objective: wtnpo, beta: 1.5, alpha: 1.5, retain_weight: 1.0}
  token_npo: {selector: all, objective: token_npo, beta: 0.1}  # not in the paper: span_npo without its mask
  span_npo: {selector: span, objective: token_npo, beta: 0.1}
  span_npo_kl: {selector: span, objective: token_npo, beta: 0.1, retain: kl}
  span_so_npo: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  span_so_npo_kl: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1, retain: kl}
  unspan:
    selector: facts
    objective: erase
    answer: invented

evaluation:
  forget_rows: null  # of each VerbMem and PrivLeak set; null is all of them
  other_rows: null  # of each KnowMem set
  max_new_tokens: 128  # for VerbMem

general:
  models: [target]
  runs: [su_lm, su_ngram, npo, so_npo, span_npo, span_so_npo]
  tasks: [mmlu, gpqa_main_zeroshot]
