name: shepherd
description: Reviews, fixes and repairs the CI of a pull request, under your team's policy

inputs:
  token:
    description: Reads the repository, posts, and pushes fixes
    default: ${{ github.token }}
  pull:
    description: The pull request's number. By default, the one that the event is about
  recipe:
    description: The steps to run. By default, the recipe that the fix mode selects
  max-usd:
    description: Make no further model call once this much is spent
  config:
    description: The user config as JSON, for a model or a provider of your own
  archive:
    description: The URL of a release archive, beside which its .sha256 file lies. By default, the release of the action's tag
  watch:
    description: With true, the job waits for CI, for services whose end starts no workflow
  record:
    description: When to upload the run's transcripts. By default `private`, in a private repository only; or `always` or `never`

outputs:
  outcome:
    description: reviewed, ready, pending or skipped
    value: ${{ steps.shepherd.outputs.outcome }}
  record:
    description: The file with the run's record, if it may be uploaded
    value: ${{ steps.shepherd.outputs.record }}

runs:
  using: composite
  steps:
    - name: Install shepherd
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install"
      env:
        SHEPHERD_ARCHIVE: ${{ inputs.archive }}
        SHEPHERD_REPOSITORY: ${{ github.action_repository }}
        SHEPHERD_REF: ${{ github.action_ref }}
        GH_TOKEN: ${{ inputs.token }}
    - name: Run shepherd
      id: shepherd
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run"
      env:
        # Each is used only on its own kind of forge.
        GH_TOKEN: ${{ inputs.token }}
        GITEA_TOKEN: ${{ inputs.token }}
        # Reads CI where `token` may not, as with a fine-grained personal token.
        GITHUB_TOKEN: ${{ inputs.token && github.token }}
        INPUT_WATCH: ${{ inputs.watch }}
        INPUT_PULL: ${{ inputs.pull }}
        INPUT_RECIPE: ${{ inputs.recipe }}
        INPUT_MAX_USD: ${{ inputs.max-usd }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_RECORD: ${{ inputs.record }}
    - name: Upload the record
      if: always() && steps.shepherd.outputs.artifact != ''
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.shepherd.outputs.artifact }}
        path: ${{ steps.shepherd.outputs.record }}
        retention-days: 14
