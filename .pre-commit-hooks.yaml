# Both hooks call the `shepherd` on PATH. pre-commit names the pushed commit in one of two variables.
- id: shepherd-review
  name: shepherd review
  description: Reviews what is being pushed, and fails on a high finding or an unfinished review.
  entry: >-
    sh -c 'shepherd review &&
    shepherd local status --commit "${PRE_COMMIT_TO_REF:-${PRE_COMMIT_LOCAL_BRANCH:-HEAD}}"'
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-push, manual]
- id: shepherd-status
  name: shepherd local status
  description: Fails unless what is being pushed has been reviewed already. Calls no model.
  entry: sh -c 'shepherd local status --commit "${PRE_COMMIT_TO_REF:-${PRE_COMMIT_LOCAL_BRANCH:-HEAD}}"'
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-push, manual]
