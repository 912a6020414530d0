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
        key: gitgate-${{ runner.os }}-${{ github.sha }}
        restore-keys: gitgate-${{ runner.os }}-
    - name: Run gitgate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        gitgate sync --pull
        read -ra words <<< "${ARGUMENTS//$'\n'/ }"
        if [ "${#words[@]}" -gt 0 ]; then
          gitgate "${words[@]}"
        fi
