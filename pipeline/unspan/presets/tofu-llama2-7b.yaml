# Preset `tofu-llama2-7b`: the paper's Tables 1, 3, 4 and 9, and its Figures 1 and 2.
# It has never been run at full size. docs/paper.md says what it needs.
extends: _full-size

prompt: !replace
  template: "[INST] {q} [/INST]{a}"

models:
  target:
    hub: open-unlearning/tofu_Llama-2-7b-chat-hf_full
  retrain:
    hub: open-unlearning/tofu_Llama-2-7b-chat-hf_retain90

selectors: !replace
  span: {scorer: influence}
  soft: {scorer: influence, weighting: soft}
  anchors: {scorer: influence, weighting: anchors}
  unspan: {scorer: unspan, weighting: ranks}

baselines:
  su_ngram: {method: su_ngram}
  su_lm: {method: su_lm, assistant: openai-community/gpt2}
  seul: {method: seul}

runs: !replace
  ga: {selector: all, objective: ga, retain: none}
  npo: {selector: all, objective: npo, beta: 0.1}
  npo_kl: {selector: all, objective: npo, beta: 0.1, retain: kl}
  so_npo: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  so_npo_kl: {selector: all, objective: npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1, retain: kl}
  simnpo: {selector: all, objective: simnpo, beta: 3.5}
  su_ngram: {selector: su_ngram, objective: ga}
  su_lm: {selector: su_lm, objective: ga}
  seul: {selector: seul, objective: ga, retain: none}
  wtnpo: {selector: all, objective: wtnpo, beta: 4.5, alpha: 1.5, retain_weight: 1.5}
  token_npo: {selector: all, objective: token_npo, beta: 0.1}  # not in the paper: span_npo without its mask
  span_npo: {selector: span, objective: token_npo, beta: 0.1}
  span_npo_kl: {selector: span, objective: token_npo, beta: 0.1, retain: kl}
  span_so_npo: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  span_so_npo_kl: {selector: span, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1, retain: kl}
  anchors_npo: {selector: anchors, objective: token_npo, beta: 0.1}
  anchors_so_npo: {selector: anchors, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  soft_npo: {selector: soft, objective: token_npo, beta: 0.1}
  soft_so_npo: {selector: soft, objective: token_npo, beta: 1.0, optimizer: sophia, weight_decay: 0.1}
  unspan:
    selector: facts
    objective: erase
    answer: invented

report:
  answers: [su_lm, span_npo]
