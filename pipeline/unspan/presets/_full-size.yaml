# What the presets for a GPU share: TOFU, and the paper's training settings.
extends: quick

data: !replace
  source: tofu
  hub: locuslab/TOFU
  folder: stages/no-folder  # or a copy of TOFU's files, which is used instead of `hub`
  forget_split: forget10
  retain_split: retain90

models:
  target:
    finetune: false  # true would first teach it the benchmark's texts
  retrain:
    finetune: false

# Used only by a model with `finetune: true`.
finetune: !replace
  epochs: 5
  lr: 1.0e-5
  batch_size: 16
  compute_dtype: bfloat16

influence:
  compute_dtype: bfloat16  # of the passes; sums and factors stay in float32

span:
  sampler:
    method: generate  # the model writes each span, as in the paper; or `choose`
    dtype: bfloat16

unlearn:
  reduction: sum  # the paper's Eq. 2, which its lambda belongs to
  epochs: 5
  lr: 1.0e-5
  batch_size: 16
  warmup_epochs: 1.0
  freeze_embeddings: !remove
  schedule: linear
  compute_dtype: bfloat16  # the weights stay in float32

evaluation:
  forget_rows: 300  # as in the paper; p-values compare only at equal n
  other_rows: 300
  max_new_tokens: 200

general:
  dtype: bfloat16

audits:
  settings:
    relearning: {lr: 1.0e-5}
