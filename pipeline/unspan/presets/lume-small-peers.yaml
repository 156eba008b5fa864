# Preset `lume-small-peers`: the data of `lume-small`, with the runs for `unspan compare`.
extends: lume-small

unlearn:
  batch_size: 4

# Each run's settings are its first trial.
runs: !replace
  simnpo: {selector: all, objective: simnpo, beta: 0.7, lr: 2.0e-4}
  span_npo: {selector: span, objective: token_npo, beta: 0.5, lr: 2.0e-4}
  unspan: {selector: facts, objective: erase, answer: invented}
