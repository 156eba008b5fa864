# Preset `quick-all`: every method of the paper, on the invented people of `quick`.
extends: quick

selectors: !replace
  span: {scorer: influence}
  soft: {scorer: influence, weighting: soft}
  anchors: {scorer: influence, weighting: anchors}
  unspan: {scorer: unspan, weighting: ranks}

baselines:
  su_ngram: {method: su_ngram}
  su_lm:
    method: su_lm
    assistant: HuggingFaceTB/SmolLM2-135M-Instruct
    training: {epochs: 6, lr: 4.0e-4, batch_size: 8, warmup_epochs: 0.5, freeze_embeddings: true}
  seul: {method: seul}
  entropy: {method: entropy, share: 0.6}  # about the share that the spans take here
  random: {method: random, share: 0.6}

# Each run's lr and retain_weight are the best of three trials: see docs/results.md.
runs: !replace
  ga: {selector: all, objective: ga, retain: none, lr: 5.0e-5}
  npo: {selector: all, objective: npo, beta: 0.1, retain_weight: 12.0}
  npo_kl: {selector: all, objective: npo, beta: 0.1, retain: kl, retain_weight: 12.0}
  so_npo: {selector: all, objective: npo, beta: 0.1, optimizer: sophia, weight_decay: 0.1, lr: 7.1e-5, retain_weight: 12.0}
  so_npo_kl: {selector: all, objective: npo, beta: 0.1, optimizer: sophia, weight_decay: 0.1, retain: kl, lr: 5.0e-5, retain_weight: 12.0}
  token_npo: {selector: all, objective: token_npo, beta: 0.5}
  simnpo: {selector: all, objective: simnpo, beta: 3.5, lr: 1.4e-4}
  wga: {selector: all, objective: wga, alpha: 1.5, lr: 2.0e-4}
  wtnpo: {selector: all, objective: wtnpo, beta: 4.5, alpha: 1.5, lr: 2.0e-4}
  su_ngram: {selector: su_ngram, objective: ga}
  su_lm: {selector: su_lm, objective: ga}
  seul: {selector: seul, objective: ga, retain: none, lr: 5.0e-5}
  span_npo: {selector: span, objective: token_npo, beta: 0.5}
  span_npo_kl: {selector: span, objective: token_npo, beta: 0.5, retain: kl, retain_weight: 1.7}
  span_so_npo: {selector: span, objective: token_npo, beta: 0.5, optimizer: sophia, weight_decay: 0.1, lr: 7.1e-5}
  span_so_npo_kl: {selector: span, objective: token_npo, beta: 0.5, optimizer: sophia, weight_decay: 0.1, retain: kl, lr: 7.1e-5}
  anchors_npo: {selector: anchors, objective: token_npo, beta: 0.5}
  anchors_so_npo: {selector: anchors, objective: token_npo, beta: 0.5, optimizer: sophia, weight_decay: 0.1, lr: 7.1e-5}
  soft_npo: {selector: soft, objective: token_npo, beta: 0.5, lr: 1.4e-4}
  soft_so_npo: {selector: soft, objective: token_npo, beta: 0.5, optimizer: sophia, weight_decay: 0.1, lr: 7.1e-5}
  entropy_npo: {selector: entropy, objective: token_npo, beta: 0.5}
  random_npo: {selector: random, objective: token_npo, beta: 0.5, lr: 1.4e-4}
  unspan:
    selector: facts
    objective: erase
    answer: invented

report:
  answers: [su_lm, span_npo]
