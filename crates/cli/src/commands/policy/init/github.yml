name: shepherd

on:
  pull_request:
    types: [opened, synchronize, reopened, edited, ready_for_review]
  pull_request_review:
    types: [submitted, dismissed]
  issue_comment:
    types: [created]
  pull_request_review_comment:
    types: [created]
@AFTER_CI@
  # CI services other than Actions.
  check_suite:
    types: [completed]
  status:
  merge_group:

permissions: {}

jobs:
  # Require the commit status `shepherd`, and never this job: a skipped job counts as passed.
  loop:
    # A fork's own events carry no secrets. It is reviewed when a writer comments `/shepherd run`.
    # Nor do Dependabot's, whose pull requests are reviewed when their CI ends.
    if: >-
      (github.event_name == 'issue_comment' && github.event.issue.pull_request && contains(github.event.comment.body, '/shepherd'))
      || (github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
      && (github.event_name != 'pull_request_review_comment' || contains(github.event.comment.body, '/shepherd')
      || github.event.comment.in_reply_to_id && github.event.comment.user.type != 'Bot'))
      || github.event.workflow_run.pull_requests[0].number
      || github.event.workflow_run.event == 'pull_request'
      || github.event.check_suite.pull_requests[0].number
      || github.event_name == 'merge_group'
      || (github.event_name == 'status' && github.event.state != 'pending' && github.event.context != 'shepherd')
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency:
      group: >-
        shepherd-${{ github.event.pull_request.number || github.event.issue.number
        || github.event.workflow_run.pull_requests[0].number
        || github.event.check_suite.pull_requests[0].number
        || github.event.workflow_run.head_sha || github.event.merge_group.head_sha || github.event.sha }}
      cancel-in-progress: false
@QUEUE@    permissions:
      # Fix mode `push` needs `write` on these two, to push a fix and to re-run a flaky job.
      # `/shepherd remember` needs it on contents.
      contents: @ACCESS@
      actions: @ACCESS@
      checks: read
      issues: read
      pull-requests: write
      statuses: write
    steps:
      # Never the pull request's files: shepherd fetches those, and runs them only in its sandbox.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.repository.default_branch }}
          persist-credentials: false
      - name: Switch on the sandbox's full tier
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      # Install here the toolchains that your checks need.
      - uses: @ACTION@
        with:
          # A push by the workflow's own token starts no CI until a person approves it.
          token: ${{ secrets.SHEPHERD_TOKEN || github.token }}
          archive: ${{ vars.SHEPHERD_ARCHIVE }}
          # Switch this on if the status stays pending after CI outside Actions has ended.
          watch: false
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          # For a key that spans workspaces, or a gateway.
          ANTHROPIC_WORKSPACE_ID: ${{ secrets.ANTHROPIC_WORKSPACE_ID }}
          ANTHROPIC_BASE_URL: ${{ secrets.ANTHROPIC_BASE_URL }}
          ANTHROPIC_AUTH_TOKEN: ${{ secrets.ANTHROPIC_AUTH_TOKEN }}
          ANTHROPIC_CUSTOM_HEADERS: ${{ secrets.ANTHROPIC_CUSTOM_HEADERS }}
