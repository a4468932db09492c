name: shepherd

on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
@AFTER_CI@

# SHEPHERD_TOKEN does the writing. Gitea heeds `permissions` and `concurrency` from 1.26 on.
permissions:
  contents: read

jobs:
  # Require the commit status `shepherd`, and never this job: a skipped job counts as passed.
  loop:
    # A fork's own events carry no secrets. It is reviewed when a writer comments `/shepherd run`.
    if: >-
      (github.event.issue.pull_request && contains(github.event.comment.body, '/shepherd'))
      || github.event.pull_request.head.repo.full_name == github.repository
      || github.event_name == 'workflow_run'
    runs-on: ubuntu-latest
    concurrency:
      group: shepherd-${{ github.event.pull_request.number || github.event.issue.number || github.event.workflow_run.head_sha }}
      cancel-in-progress: false
    container:
      image: docker.gitea.com/runner-images:ubuntu-latest
      # These switch on the sandbox's full tier.
      options: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined
    steps:
      # Never the pull request's files: shepherd fetches those, and runs them only in its sandbox.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      # Install here the toolchains that your checks need.
      - uses: @ACTION@
        id: shepherd
        with:
          token: ${{ secrets.SHEPHERD_TOKEN }}
          archive: ${{ vars.SHEPHERD_ARCHIVE }}
          # Switch this on if CI runs outside Actions: its end starts no job.
          watch: false
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # For a key that spans workspaces, or a gateway.
          ANTHROPIC_WORKSPACE_ID: ${{ secrets.ANTHROPIC_WORKSPACE_ID }}
          ANTHROPIC_BASE_URL: ${{ secrets.ANTHROPIC_BASE_URL }}
          ANTHROPIC_AUTH_TOKEN: ${{ secrets.ANTHROPIC_AUTH_TOKEN }}
          ANTHROPIC_CUSTOM_HEADERS: ${{ secrets.ANTHROPIC_CUSTOM_HEADERS }}
      # The run's transcripts, in a private repository. Later versions of this action refuse Gitea.
      - uses: actions/upload-artifact@v3
        if: always() && steps.shepherd.outputs.record != ''
        continue-on-error: true
        with:
          name: shepherd-record
          path: ${{ steps.shepherd.outputs.record }}
          retention-days: 14
