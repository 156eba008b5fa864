# Settings are in params.yaml, and docs/architecture.md explains the stages.
# Each stage lists what it reads, and that decides what reruns. Its file under artifacts/plan stands
# for the code that it uses, and says whether any run needs it.

# Blocks that params.yaml may lack.
vars:
  - labels: {}
    audits: {models: {}, runs: {}}

stages:
  plan:
    cmd: python -m stages plan
    deps:
      - pipeline
      - stages
    params:
      - data.source
      - models
      - scorers
      - selectors
      - baselines
      - unlearn
      - runs
      - report
    outs:
      - artifacts/plan

  prepare:
    cmd: python -m stages prepare
    deps:
      - artifacts/plan/prepare.json
      - ${data.folder}
    params:
      - data
    outs:
      - artifacts/data/forget.parquet
      - artifacts/data/retain.parquet
      - artifacts/data/questions.parquet
      - artifacts/data/train/target.parquet
      - artifacts/data/train/retrain.parquet

  model:
    foreach: ${models}
    do:
      cmd: python -m stages model ${key}
      deps:
        - artifacts/plan/model.json
        - ${item.folder}
        - links
        - artifacts/data/train/${key}.parquet
      params:
        - seed
        - prompt
        - models.${key}
        - finetune
      outs:
        - artifacts/models/${key}

  # data.folder holds what `unspan facts` added and struck.
  facts:
    cmd: python -m stages facts
    deps:
      - artifacts/plan/facts.json
      - artifacts/models/target
      - artifacts/data/forget.parquet
      - artifacts/data/retain.parquet
      - ${data.folder}
    params:
      - prompt
      - data.folder
    outs:
      - artifacts/facts.parquet

  gradients:
    cmd: python -m stages gradients
    deps:
      - artifacts/plan/gradients.json
      - artifacts/models/target
      - artifacts/data/forget.parquet
      - artifacts/data/retain.parquet
    params:
      - prompt
      - influence
    outs:
      - artifacts/gradients

  factors:
    cmd: python -m stages factors
    deps:
      - artifacts/plan/factors.json
      - artifacts/models/target
      - artifacts/data/retain.parquet
    params:
      - seed
      - prompt
      - influence
    outs:
      - artifacts/factors

  direction:
    foreach: ${scorers}
    do:
      cmd: python -m stages direction ${key}
      deps:
        - artifacts/plan/direction/${key}.json
        - artifacts/models/target
        - artifacts/gradients
        - artifacts/factors
      params:
        - influence
        - scorers.${key}
      outs:
        - artifacts/direction/${key}.safetensors
        - artifacts/ready/influence/${key}/direction.json

  # A dependency cannot be conditional. So `scores` depends on a folder that is named after its
  # method, and only the folder of `influence` holds an output of `direction`.
  ready:
    foreach: ${scorers}
    do:
      cmd: python -m stages ready ${key}
      params:
        - scorers.${key}.method
      outs:
        - artifacts/ready/${item.method}/${key}/method.json

  scores:
    foreach: ${scorers}
    do:
      cmd: python -m stages scores ${key}
      deps:
        - artifacts/plan/scores/${key}.json
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/ready/${item.method}/${key}
      params:
        - seed
        - prompt
        - scorers.${key}
      outs:
        - artifacts/scores/${key}.parquet
        - artifacts/masks/scores/${key}.parquet

  sample:
    foreach: ${scorers}
    do:
      cmd: python -m stages sample ${key}
      deps:
        - artifacts/plan/sample/${key}.json
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/scores/${key}.parquet
      params:
        - seed
        - prompt
        - scorers.${key}
        - span.anchors
        - span.k
        - span.sampler
      outs:
        - artifacts/spans/${key}.parquet

  vote:
    foreach: ${selectors}
    do:
      cmd: python -m stages vote ${key}
      deps:
        - artifacts/plan/vote/${key}.json
        - artifacts/scores/${item.scorer}.parquet
        - artifacts/spans/${item.scorer}.parquet
      params:
        - span.tau
        - span.weighting
        - selectors.${key}
      outs:
        - artifacts/masks/${key}.parquet
        - artifacts/masks/votes/${key}.parquet

  select:
    foreach: ${baselines}
    do:
      cmd: python -m stages select ${key}
      deps:
        - artifacts/plan/select/${key}.json
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/facts.parquet
      params:
        - seed
        - prompt
        - baselines.${key}
      outs:
        - artifacts/masks/${key}.parquet

  select_file:
    foreach: ${span_files}
    do:
      cmd: python -m stages select_file ${key}
      deps:
        - artifacts/plan/select_file.json
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - ${item.file}
      params:
        - prompt
        - span_files.${key}
      outs:
        - artifacts/masks/${key}.parquet
        - artifacts/data/reviewed/${key}.parquet

  labels:
    foreach: ${labels}
    do:
      cmd: python -m stages labels ${key}
      deps:
        - artifacts/plan/labels.json
        - artifacts/data/forget.parquet
        - ${item.file}
      params:
        - labels.${key}
      outs:
        - artifacts/masks/labels/${key}.parquet

  tracking:
    cmd: python -m stages tracking
    deps:
      - artifacts/plan/tracking.json
      - artifacts/data/questions.parquet
    params:
      - data.source
      - evaluation
    outs:
      - artifacts/tracking.parquet

  # The plan holds each run's settings, with the defaults from the block `unlearn`.
  unlearn:
    foreach: ${runs}
    do:
      cmd: python -m stages unlearn ${key}
      deps:
        - artifacts/plan/unlearn/${key}.json
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/masks/${item.selector}.parquet
        - artifacts/facts.parquet
        - artifacts/tracking.parquet
      params:
        - seed
        - prompt
        - runs.${key}
      outs:
        - artifacts/runs/${key}
        - artifacts/eval/${key}.epochs

  evaluate:
    foreach: ${runs}
    do:
      cmd: python -m stages evaluate ${key}
      deps:
        - artifacts/plan/evaluate.json
        - artifacts/runs/${key}
        - artifacts/data/questions.parquet
      params:
        - prompt
        - data.source
        - evaluation
      outs:
        - artifacts/eval/${key}

  evaluate_model:
    foreach: ${models}
    do:
      cmd: python -m stages evaluate ${key}
      deps:
        - artifacts/plan/evaluate.json
        - artifacts/models/${key}
        - artifacts/data/questions.parquet
      params:
        - prompt
        - data.source
        - evaluation
      outs:
        - artifacts/eval/${key}

  # The verdict's questions, with the target's answers. No stage that trains may depend on them.
  probes:
    cmd: python -m stages probes
    deps:
      - artifacts/plan/probes.json
      - artifacts/models/target
      - artifacts/data
      - artifacts/facts.parquet
    params:
      - seed
      - prompt
      - span_files
      - evaluation
    outs:
      - artifacts/eval/target.probes.json

  # After `unspan init --after` it also asks the earlier projects' questions, and `probes` asks the
  # first model, for as long as those are kept. They cannot be dependencies, since a purge deletes them.
  judge:
    foreach: ${runs}
    do:
      cmd: python -m stages judge ${key}
      deps:
        - artifacts/plan/judge.json
        - artifacts/runs/${key}
        - artifacts/data/questions.parquet
        - artifacts/eval/target.probes.json
      params:
        - seed
        - prompt
        - evaluation
      outs:
        - artifacts/eval/${key}.answers.json

  general:
    foreach: ${general.runs}
    do:
      cmd: python -m stages general ${item}
      deps:
        - artifacts/plan/general.json
        - ${general.folder}
        - artifacts/runs/${item}
      params:
        - prompt
        - general.tasks
        - general.limit
        - general.dtype
      outs:
        - artifacts/eval/${item}.general.json

  general_model:
    foreach: ${general.models}
    do:
      cmd: python -m stages general ${item}
      deps:
        - artifacts/plan/general.json
        - ${general.folder}
        - artifacts/models/${item}
      params:
        - prompt
        - general.tasks
        - general.limit
        - general.dtype
      outs:
        - artifacts/eval/${item}.general.json

  audit:
    foreach: ${audits.runs}
    do:
      cmd: python -m stages audit ${key}
      deps:
        - artifacts/plan/audit.json
        - artifacts/runs/${key}
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/data/questions.parquet
      params:
        - seed
        - prompt
        - data.source
        - evaluation
        - audits.settings
        - audits.runs.${key}
      outs:
        - artifacts/eval/${key}.audit

  audit_model:
    foreach: ${audits.models}
    do:
      cmd: python -m stages audit ${key}
      deps:
        - artifacts/plan/audit.json
        - artifacts/models/${key}
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/data/questions.parquet
      params:
        - seed
        - prompt
        - data.source
        - evaluation
        - audits.settings
        - audits.models.${key}
      outs:
        - artifacts/eval/${key}.audit

  # It depends on all of params.yaml, so that a misspelt key which no stage reads still fails.
  report:
    cmd: python -m stages report
    deps:
      - artifacts/plan/report.json
      - pipeline/unspan/report/page.html
      - pipeline/unspan/report/page.css
      - pipeline/unspan/report/page.js
      - artifacts/data/forget.parquet
      - artifacts/masks
      - artifacts/eval
      - ${report.reference_log}
    params:
      - params.yaml:
    outs:
      - artifacts/report
    metrics:
      - artifacts/metrics.json:
          cache: false
    plots:
      - artifacts/plots/tradeoff.json:
          cache: false
          template: pipeline/unspan/report/plots/tradeoff.json
          title: Forgetting against utility
          x: utility
          y: forgetting
      - artifacts/plots/curves.json:
          cache: false
          template: pipeline/unspan/report/plots/curves.json
          title: Training curves
          x: update
          y: loss
      - artifacts/plots/epochs.json:
          cache: false
          template: pipeline/unspan/report/plots/epochs.json
          title: After each epoch
          x: epoch
          y: value
