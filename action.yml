name: caulk
description: Check the webhooks, certificates and service accounts in Helm charts and manifests
branding:
  icon: shield
  color: blue

inputs:
  paths:
    description: Files, folders, charts or chart archives, one on each line
    default: .
  format:
    description: github (annotations), sarif, human, json, gitlab or junit
    default: github
  output:
    description: A file to write the report to, in place of the log
    default: ""
  fail-on:
    description: The lowest level that fails the step (error, warning or note), or never
    default: error
  args:
    description: More arguments for `caulk lint`, one on each line
    default: ""

# Inputs reach the scripts only as variables, so the shell never reads them as code.
runs:
  using: composite
  steps:
    - name: Build caulk
      shell: bash
      env:
        CARGO_TARGET_DIR: ${{ runner.temp }}/caulk
      # In its own folder, the build is clear of the checked repository's Rust settings.
      run: cd "$GITHUB_ACTION_PATH" && cargo build --release --locked

    - name: Run caulk lint
      shell: bash
      env:
        CAULK: ${{ runner.temp }}/caulk/release/caulk
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ARGS: ${{ inputs.args }}
      run: |
        arguments=("--format=$INPUT_FORMAT" "--fail-on=$INPUT_FAIL_ON")
        while read -r line; do
          if [ -n "$line" ]; then arguments+=("$line"); fi
        done <<< "$INPUT_ARGS"$'\n--\n'"$INPUT_PATHS"
        if [ -n "$INPUT_OUTPUT" ]; then exec > "$INPUT_OUTPUT"; fi
        "$CAULK" lint "${arguments[@]}"
