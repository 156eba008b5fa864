# Preset `muse-books-llama2-7b`: the runs of `muse-llama2-7b`, on MUSE-Books.
# It has never been run at full size. docs/paper.md says what it needs.
extends: muse-llama2-7b

data:
  source: muse_books
  hub: muse-bench/MUSE-Books

models:
  target:
    hub: muse-bench/MUSE-Books_target
  retrain:
    hub: muse-bench/MUSE-Books_retrain
