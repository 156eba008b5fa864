# Preset `muse-small-peers`: the data of `muse-small`, with the runs for `unspan compare`.
extends: muse-small

unlearn:
  retain: nll  # or kl, or none
  epochs: 6

# Each run's settings are its first trial. SimNPO's beta is low, since unseen news has a high loss.
runs: !replace
  simnpo: {selector: all, objective: simnpo, beta: 0.7, lr: 2.8e-4}
  span_npo: {selector: span, objective: token_npo, beta: 0.5, lr: 2.8e-4}
  unspan: {selector: facts, objective: erase, answer: invented}
