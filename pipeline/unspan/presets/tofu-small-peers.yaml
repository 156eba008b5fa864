# Preset `tofu-small-peers`: the data of `tofu-small`, with the runs for `unspan compare`.
extends: tofu-small

unlearn:
  epochs: 8

# Each run's settings are its first trial.
runs: !replace
  npo: {selector: all, objective: npo, beta: 0.1, lr: 1.4e-4, retain_weight: 12.0}
  simnpo: {selector: all, objective: simnpo, beta: 3.5, lr: 5.6e-4}
  rmu: {selector: all, objective: rmu, lr: 2.0e-4}
  undial: {selector: all, objective: undial, retain: nll, lr: 2.0e-4}
  altpo: {selector: all, objective: altpo, beta: 0.1, lr: 1.4e-4, retain_weight: 12.0}
  span_npo: {selector: span, objective: token_npo, beta: 0.5, lr: 2.0e-4}
  unspan: {selector: facts, objective: erase, answer: invented}
