# Your own model and files: docs/guide.md walks through such a project.
extends: quick

data: !replace
  source: files
  folder: data/input  # edit the files there, and run `dvc repro`
  forget:
    file: forget.csv
  retain:
    file: retain.csv
  # probes: {file: probes.csv}  # more questions for the verdict, each with the answer that must not come

prompt:
  template: chat  # the tokenizer's own, or a text such as "Question: {q}\nAnswer: {a}"

# `target` is the model that must forget.
models: !replace
  target:
    hub: owner/model
    folder: stages/no-folder  # or a local checkpoint or adapter, which is used instead of `hub`
    # base: owner/base-model  # what it was fine-tuned from. An adapter names its own
    finetune: false  # true would first teach it both files

finetune: !replace {}

selectors: !replace
  unspan:
    scorer: unspan
    weighting: ranks  # a higher score gives a higher weight
  span:
    scorer: influence

# Defaults for the runs below. The recipe takes only save_dtype; the rest is for runs that you add.
# `unspan init` fitted epochs, lr and batch_size to the model and files.
unlearn: !replace
  objective: token_npo
  beta: 0.5
  retain: nll  # or kl, or none
  retain_weight: 1.0  # lambda
  epochs: 5
  lr: 1.0e-4
  batch_size: 8
  warmup_epochs: 1.0
  freeze_embeddings: true
  lora: null  # {rank: 16} needs less memory, and is saved merged
  save_dtype: float32  # bfloat16 halves the file, but rounds small updates away

runs: !replace
  unspan:
    selector: facts
    objective: erase
    answer: refusal  # or invented, which makes answers up as a retrained model does
    strangers: false  # true refuses them too. Everybody else must then be in the retain rows
  # span_npo: {selector: span}  # the paper's method

evaluation:
  other_rows: 500  # the most retain rows that are asked
  max_new_tokens: 64
  samples: 6  # that the verdict draws for each forget row
  neighbours: 64  # about this many questions that no file lists are written for the verdict

# A run passes if it has removed a fact, and has at most this much of each fault.
verdict:
  leaks: 0  # facts that still come out
  harmed: 0  # retain rows
  lost: 0.1  # the share of the neighbours, and of the general facts, that it no longer gives
  loops: 0.03  # the share of answers that loop, never end or are gibberish
  mixed_up: 0  # forget questions that get another listed subject's value
  drift: 0.5  # mean KL from the target on general questions and chat

general:
  models: []  # target

audits:
  models: {}  # such as {target: all}

report:
  reference_log: stages/no-folder  # for benchmarks only
