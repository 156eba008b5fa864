# Settings are in params.yaml, and docs/architecture.md explains the stages.
# Each stage lists the code and the params that it reads: that list decides what reruns.

# Blocks that params.yaml may lack.
vars:
  - labels: {}
    audits: {models: {}, runs: {}}

stages:
  prepare:
    cmd: python -m stages.prepare
    deps:
      - stages/__init__.py
      - stages/prepare.py
      - pipeline/unspan/core
      - pipeline/unspan/project
      - pipeline/unspan/storage
      - pipeline/unspan/models
      - pipeline/unspan/data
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
      cmd: python -m stages.model ${key}
      deps:
        - stages/__init__.py
        - stages/model.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/training
        - ${item.folder}
        - artifacts/data/train/${key}.parquet
      params:
        - seed
        - prompt
        - models.${key}
        - finetune
      outs:
        - artifacts/models/${key}

  gradients:
    cmd: python -m stages.gradients
    deps:
      - stages/__init__.py
      - stages/gradients.py
      - pipeline/unspan/core
      - pipeline/unspan/project
      - pipeline/unspan/storage
      - pipeline/unspan/models
      - pipeline/unspan/influence
      - artifacts/models/target
      - artifacts/data/forget.parquet
      - artifacts/data/retain.parquet
    params:
      - prompt
      - influence
    outs:
      - artifacts/gradients

  factors:
    cmd: python -m stages.factors
    deps:
      - stages/__init__.py
      - stages/factors.py
      - pipeline/unspan/core
      - pipeline/unspan/project
      - pipeline/unspan/storage
      - pipeline/unspan/models
      - pipeline/unspan/influence
      - artifacts/models/target
      - artifacts/data/retain.parquet
    params:
      - seed
      - prompt
      - influence
    outs:
      - artifacts/factors

  scores:
    foreach: ${scorers}
    do:
      cmd: python -m stages.scores ${key}
      deps:
        - stages/__init__.py
        - stages/scores.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/influence
        - pipeline/unspan/fragility
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/gradients
        - artifacts/factors
      params:
        - seed
        - prompt
        - influence
        - scorers.${key}
      outs:
        - artifacts/direction/${key}.safetensors
        - artifacts/scores/${key}.parquet
        - artifacts/masks/scores/${key}.parquet

  sample:
    foreach: ${scorers}
    do:
      cmd: python -m stages.sample ${key}
      deps:
        - stages/__init__.py
        - stages/sample.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/spans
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
      cmd: python -m stages.vote ${key}
      deps:
        - stages/__init__.py
        - stages/vote.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/spans/settings.py
        - pipeline/unspan/masks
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
      cmd: python -m stages.select ${key}
      deps:
        - stages/__init__.py
        - stages/select.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/training
        - pipeline/unspan/baselines
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
      params:
        - seed
        - prompt
        - baselines.${key}
      outs:
        - artifacts/masks/${key}.parquet

  select_file:
    foreach: ${span_files}
    do:
      cmd: python -m stages.select_file ${key}
      deps:
        - stages/__init__.py
        - stages/select_file.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/data
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - ${item.file}
      params:
        - prompt
        - span_files.${key}
      outs:
        - artifacts/masks/${key}.parquet

  labels:
    foreach: ${labels}
    do:
      cmd: python -m stages.labels ${key}
      deps:
        - stages/__init__.py
        - stages/labels.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/data
        - artifacts/data/forget.parquet
        - ${item.file}
      params:
        - labels.${key}
      outs:
        - artifacts/masks/labels/${key}.parquet

  unlearn:
    foreach: ${runs}
    do:
      cmd: python -m stages.unlearn ${key}
      deps:
        - stages/__init__.py
        - stages/unlearn.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/training
        - pipeline/unspan/unlearning
        - artifacts/models/target
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/masks/${item.selector}.parquet
      params:
        - seed
        - prompt
        - unlearn
        - runs.${key}
      outs:
        - artifacts/runs/${key}

  evaluate:
    foreach: ${runs}
    do:
      cmd: python -m stages.evaluate ${key}
      deps:
        - stages/__init__.py
        - stages/evaluate.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/evaluation
        - artifacts/runs/${key}
        - artifacts/data/questions.parquet
      params:
        - prompt
        - evaluation
      outs:
        - artifacts/eval/${key}

  evaluate_model:
    foreach: ${models}
    do:
      cmd: python -m stages.evaluate ${key}
      deps:
        - stages/__init__.py
        - stages/evaluate.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/evaluation
        - artifacts/models/${key}
        - artifacts/data/questions.parquet
      params:
        - prompt
        - evaluation
      outs:
        - artifacts/eval/${key}

  general:
    foreach: ${general.runs}
    do:
      cmd: python -m stages.general ${item}
      deps:
        - stages/__init__.py
        - stages/general.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/general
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
      cmd: python -m stages.general ${item}
      deps:
        - stages/__init__.py
        - stages/general.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/general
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
      cmd: python -m stages.audit ${key}
      deps:
        - stages/__init__.py
        - stages/audit.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/influence/layers.py
        - pipeline/unspan/influence/settings.py
        - pipeline/unspan/training
        - pipeline/unspan/evaluation
        - pipeline/unspan/audits
        - artifacts/runs/${key}
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/data/questions.parquet
      params:
        - seed
        - prompt
        - evaluation
        - audits.settings
        - audits.runs.${key}
      outs:
        - artifacts/eval/${key}.audit

  audit_model:
    foreach: ${audits.models}
    do:
      cmd: python -m stages.audit ${key}
      deps:
        - stages/__init__.py
        - stages/audit.py
        - pipeline/unspan/core
        - pipeline/unspan/project
        - pipeline/unspan/storage
        - pipeline/unspan/models
        - pipeline/unspan/influence/layers.py
        - pipeline/unspan/influence/settings.py
        - pipeline/unspan/training
        - pipeline/unspan/evaluation
        - pipeline/unspan/audits
        - artifacts/models/${key}
        - artifacts/data/forget.parquet
        - artifacts/data/retain.parquet
        - artifacts/data/questions.parquet
      params:
        - seed
        - prompt
        - evaluation
        - audits.settings
        - audits.models.${key}
      outs:
        - artifacts/eval/${key}.audit

  # It depends on all of params.yaml, so that a misspelt key which no stage reads still fails.
  report:
    cmd: python -m stages.report
    deps:
      - stages/__init__.py
      - stages/report.py
      - pipeline/unspan/core
      - pipeline/unspan/project
      - pipeline/unspan/storage
      - pipeline/unspan/metrics
      - pipeline/unspan/report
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
