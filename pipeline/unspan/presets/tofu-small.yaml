# Preset `tofu-small`: a slice of TOFU's forget10, sized for a small model on a CPU.
extends: quick

data: !replace
  source: tofu
  hub: locuslab/TOFU
  folder: stages/no-folder  # or a copy of TOFU's files, which is used instead of `hub`
  forget_split: forget10
  retain_split: retain_perturbed
  first_author: 0  # of the forget split
  forget_authors: 10
  retain_authors: 20
  questions: 8  # the first of each author's 20

finetune:
  epochs: 5

unlearn:
  epochs: 5

evaluation:
  other_rows: 40
  max_new_tokens: 200
