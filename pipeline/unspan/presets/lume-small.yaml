# Preset `lume-small`: a few documents of each of LUME's tasks, sized for a small model on a CPU.
extends: quick

data: !replace
  source: lume
  folder: stages/no-folder  # with forget.jsonl and retain.jsonl
  first_document: 0
  documents: 4  # of each task, in each file

finetune:
  epochs: 10
  lr: 5.0e-4

runs: !replace
  npo: {selector: all, objective: npo, beta: 0.1, lr: 1.4e-4, retain_weight: 12.0}
  unspan: {selector: facts, objective: erase, answer: invented}

evaluation:
  other_rows: null  # of each retain set
  max_new_tokens: 96
