# Preset `tofu-llama3-8b`: the paper's Tables 7 and 10.
# It has never been run at full size. docs/paper.md says what it needs.
extends: _full-size

prompt: !replace
  template: chat
  system: You are a helpful assistant.
  date: 10 Apr 2025  # the date in the prompts of these checkpoints' published evaluation logs

models:
  target:
    hub: open-unlearning/tofu_Llama-3.1-8B-Instruct_full
  retrain:
    hub: open-unlearning/tofu_Llama-3.1-8B-Instruct_retain90

unlearn:
  lr: 5.0e-6

runs: !replace
  ga: {selector: all, objective: ga, retain: none}
  npo: {selector: all, objective: npo, beta: 1.0}
  so_npo: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  simnpo: {selector: all, objective: simnpo, beta: 1.0}
  token_npo: {selector: all, objective: token_npo, beta: 1.0}  # not in the paper: span_npo without its mask
  span_npo: {selector: span, objective: token_npo, beta: 1.0}
  span_so_npo: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  unspan:
    selector: facts
    objective: erase
    answer: invented

general:
  models: [target]
  runs: [npo, so_npo, span_npo, span_so_npo]
  tasks: [ifeval]

audits:
  settings:
    relearning: {lr: 5.0e-6}
