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
  previous:
    description: The git revision to upgrade from, or "" for none. Only what the change brings then fails.
    default: ${{ github.event.pull_request.base.sha }}
  args:
    description: More arguments for `caulk lint`, one on each line
    default: ""

# Inputs reach the scripts only as variables, so the shell never reads them as code.
runs:
  using: composite
  steps:
    - name: Get caulk
      shell: bash
      env:
        CARGO_TARGET_DIR: ${{ runner.temp }}/caulk
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: |
        case "${RUNNER_OS:-}-${RUNNER_ARCH:-}" in
          Linux-X64) asset=caulk-linux-amd64 ;;
          Linux-ARM64) asset=caulk-linux-arm64 ;;
          macOS-X64) asset=caulk-darwin-amd64 ;;
          macOS-ARM64) asset=caulk-darwin-arm64 ;;
          *) asset= ;;
        esac
        if [[ -z $asset || $ACTION_REF != v*.*.* ]]; then
          # In its own folder, the build is clear of the checked repository's Rust settings.
          cd "$GITHUB_ACTION_PATH"
          exec cargo build --release --locked
        fi
        mkdir -p "$CARGO_TARGET_DIR/release"
        cd "$CARGO_TARGET_DIR/release"
        release=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF
        for file in "$asset" SHA256SUMS; do
          curl --fail --silent --show-error --location --retry 3 --output "$file" "$release/$file"
        done
        grep " $asset\$" SHA256SUMS | shasum --algorithm 256 --check
        install "$asset" caulk

    - name: Run caulk lint
      shell: bash
      env:
        CAULK: ${{ runner.temp }}/caulk/release/caulk
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_PREVIOUS: ${{ inputs.previous }}
        INPUT_ARGS: ${{ inputs.args }}
        BASE: ${{ github.event.pull_request.base.sha }}
      run: |
        # A checkout has one commit unless told otherwise, and may have kept no credentials.
        if [[ -n $BASE && $INPUT_PREVIOUS == "$BASE" ]] && ! git cat-file -e "$BASE" 2> /dev/null &&
          ! git fetch --quiet --no-tags --depth=1 origin "$BASE"; then
          echo "::warning::The upgrade from the base of this pull request was not checked. Check out with fetch-depth: 0."
          INPUT_PREVIOUS=
        fi
        arguments=("--format=$INPUT_FORMAT" "--fail-on=$INPUT_FAIL_ON")
        if [ -n "$INPUT_PREVIOUS" ]; then arguments+=("--previous=$INPUT_PREVIOUS"); fi
        if [ -n "${GITHUB_STEP_SUMMARY:-}" ]; then arguments+=("--summary=$GITHUB_STEP_SUMMARY"); fi
        while read -r line; do
          if [ -n "$line" ]; then arguments+=("$line"); fi
        done <<< "$INPUT_ARGS"$'\n--\n'"$INPUT_PATHS"
        if [ -n "$INPUT_OUTPUT" ]; then exec > "$INPUT_OUTPUT"; fi
        "$CAULK" lint "${arguments[@]}"
