name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, platform: linux-amd64 }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64 }
          - { runner: macos-15, platform: darwin-arm64 }
          - { runner: macos-15-intel, platform: darwin-amd64 }
          - { runner: windows-2022, platform: windows-amd64, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      PLATFORM: ${{ matrix.platform }}
      SUFFIX: ${{ matrix.suffix }}
      # Saves installing an assembler on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: |
          rustup toolchain install 1.95.0 --profile minimal
          cargo +1.95.0 build --release --locked
      - name: Check the version and the main job
        run: |
          test "$("target/release/caulk$SUFFIX" --version)" = "caulk ${GITHUB_REF_NAME#v}"
          grep -q "^version: ${GITHUB_REF_NAME#v}" plugin.yaml
          "target/release/caulk$SUFFIX" render testdata/sample.yaml >corrected.yaml
          "target/release/caulk$SUFFIX" lint corrected.yaml
      - name: Package
        run: |
          mkdir dist
          cp "target/release/caulk$SUFFIX" "dist/caulk-$PLATFORM$SUFFIX"
          scripts/package-plugin "target/release/caulk$SUFFIX" "dist/helm-caulk-$PLATFORM.tgz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Publish
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *caulk* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes -- *
