name: gitgate
description: Judge a patch against its target as it is now, and run what is owed on the merged tree.
inputs:
  arguments:
    description: What follows `gitgate`, split at spaces. Empty, it only installs and pulls claims.
    default: check --verify
  working-directory:
    description: The checkout.
    default: .
  cache:
    description: Keep what gitgate has parsed and linked from one run to the next.
    default: "true"
  runs:
    description: Jobs with the same name here reuse each other's runs. Empty, none are reused.
    default: ${{ github.workflow }}/${{ github.job }}/${{ strategy.job-index }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false # The project's tests keep their own Python.
    - name: Install gitgate
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/gitgate"
        if [ ! -e "$home/bin/gitgate" ]; then
          # -I keeps the checkout's modules from standing in for venv and pip.
          "$PYTHON" -I -m venv "$home/venv"
          "$home/venv/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
          mkdir -p "$home/bin"
          ln -s "$home/venv/bin/gitgate" "$home/bin/gitgate"
          echo "$home/bin" >> "$GITHUB_PATH"
          echo "GITGATE_CACHE_DIR=$home/cache" >> "$GITHUB_ENV"
        fi
    # GitHub gives a pull request its base's caches, and gives the pull request's to nobody else.
    - if: inputs.cache == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/gitgate/cache
        key: gitgate-${{ runner.os }}-${{ github.job }}-${{ github.sha }}
        restore-keys: |
          gitgate-${{ runner.os }}-${{ github.job }}-
          gitgate-${{ runner.os }}-
    - id: runs
      name: Name this job's runs
      if: inputs.runs != ''
      shell: bash
      env:
        NAME: ${{ inputs.runs }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        name="gitgate-runs-$(git hash-object --stdin <<< "$NAME")"
        case $GITHUB_EVENT_NAME:$ARGUMENTS in
          *--shard*) saves= ;;
          push:*verify*) saves=branch ;;
          pull_request:*verify* | pull_request:*"ci join"*) saves=pull ;;
          *) saves= ;;
        esac
        printf '%s\n' "name=$name" "saves=$saves" "folder=$RUNNER_TEMP/$name" \
          "branch=$name/branch/" "pull=$name/pull/${GITHUB_BASE_REF//,/}:" >> "$GITHUB_OUTPUT"
        echo "GITGATE_ARTIFACT=$name" >> "$GITHUB_ENV"
    - name: Get the target's runs
      if: inputs.runs != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.runs.outputs.folder }}/branch
        key: ${{ steps.runs.outputs.branch }}
        restore-keys: ${{ steps.runs.outputs.branch }}
    - name: Get this pull request's runs
      if: inputs.runs != '' && github.event_name == 'pull_request'
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.runs.outputs.folder }}/pull
        key: ${{ steps.runs.outputs.pull }}
        restore-keys: ${{ steps.runs.outputs.pull }}
    - name: Take in claims and runs
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FOLDER: ${{ steps.runs.outputs.folder }}
        GITHUB_TOKEN: ${{ github.token }}
      run: |
        gitgate sync --pull
        [ -z "$FOLDER" ] || gitgate ci restore "$FOLDER"/{branch,pull}/gitgate-runs
    - name: Run gitgate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        read -ra words <<< "${ARGUMENTS//$'\n'/ }"
        if [ "${#words[@]}" -gt 0 ]; then
          gitgate "${words[@]}"
        fi
    - name: Save the runs
      if: ${{ !cancelled() && steps.runs.outputs.saves }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FILE: ${{ steps.runs.outputs.folder }}/${{ steps.runs.outputs.saves }}/gitgate-runs
      run: gitgate ci save "$FILE"
    - if: ${{ !cancelled() && steps.runs.outputs.saves }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.runs.outputs.folder }}/${{ steps.runs.outputs.saves }}
        key: ${{ steps.runs.outputs[steps.runs.outputs.saves] }}${{ github.run_id }}-${{ github.run_attempt }}
    # The merge queue and the stale marks cannot read a pull request's cache. An artifact alone
    # would not do either, since running a workflow again removes it.
    - if: ${{ !cancelled() && steps.runs.outputs.saves == 'pull' }}
      uses: actions/upload-artifact@v4
      continue-on-error: true # as when the storage is full
      with:
        name: ${{ steps.runs.outputs.name }}
        path: ${{ steps.runs.outputs.folder }}/pull/gitgate-runs
        retention-days: 14
        overwrite: true
