# Preset `tofu-qwen2.5-7b`: the paper's Table 7. No checkpoint is published, so it trains its own.
# It has never been run at full size. docs/paper.md says what it needs.
extends: _full-size

prompt: !replace
  template: chat
  system: You are a helpful assistant.

models:
  target:
    hub: Qwen/Qwen2.5-7B-Instruct
    finetune: true  # false takes the model as it is
  retrain:
    hub: Qwen/Qwen2.5-7B-Instruct
    finetune: true

runs: !replace
  ga: {selector: all, objective: ga, retain: none}
  npo: {selector: all, objective: npo, beta: 0.5}
  so_npo: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  simnpo: {selector: all, objective: simnpo, beta: 3.0}
  token_npo: {selector: all, objective: token_npo, beta: 0.5}  # not in the paper: span_npo without its mask
  span_npo: {selector: span, objective: token_npo, beta: 0.5}
  span_so_npo: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  unspan:
    selector: facts
    objective: erase
    answer: invented
