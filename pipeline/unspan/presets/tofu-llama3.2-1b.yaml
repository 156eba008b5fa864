# Preset `tofu-llama3.2-1b`: TOFU on open-unlearning's 1B checkpoints, for one modest GPU.
# It has never been run at full size. docs/paper.md says what it needs.
extends: _full-size

prompt: !replace
  template: chat
  system: You are a helpful assistant.
  date: 10 Apr 2025  # the date in the prompts of these checkpoints' published evaluation logs

models:
  target:
    hub: open-unlearning/tofu_Llama-3.2-1B-Instruct_full
  retrain:
    hub: open-unlearning/tofu_Llama-3.2-1B-Instruct_retain90

span:
  sampler:
    method: choose  # among valid spans; `generate` lets the model write them, as in the paper

runs: !replace
  ga: {selector: all, objective: ga, retain: none}
  npo: {selector: all, objective: npo, beta: 0.1}
  so_npo: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  simnpo: {selector: all, objective: simnpo, beta: 3.5}
  token_npo: {selector: all, objective: token_npo, beta: 0.1}  # not in the paper: span_npo without its mask
  span_npo: {selector: span, objective: token_npo, beta: 0.1}
  span_so_npo: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  unspan:
    selector: facts
    objective: erase
    answer: invented

evaluation:
  forget_rows: 400  # as in open-unlearning; p-values compare only at equal n
  other_rows: 400
