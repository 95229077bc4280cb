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
          - { runner: ubuntu-22.04, platform: linux-amd64, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, platform: darwin-arm64, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, platform: darwin-amd64, target: x86_64-apple-darwin }
          - runner: windows-2022
            platform: windows-amd64
            target: x86_64-pc-windows-msvc
            suffix: .exe
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      PLATFORM: ${{ matrix.platform }}
      SUFFIX: ${{ matrix.suffix }}
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/caulk${{ matrix.suffix }}
      # Saves installing an assembler on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install a C compiler for a static binary
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Build
        run: |
          rustup toolchain install 1.95.0 --profile minimal --target "$TARGET"
          cargo +1.95.0 build --release --locked --target "$TARGET"
      - name: Check the version and the main job
        run: |
          test "$("$BINARY" --version)" = "caulk ${GITHUB_REF_NAME#v}"
          grep -q "^version: ${GITHUB_REF_NAME#v}" plugin.yaml
          "$BINARY" render testdata/sample.yaml >corrected.yaml
          "$BINARY" lint corrected.yaml
      - name: Package
        run: |
          mkdir dist
          cp "$BINARY" "dist/caulk-$PLATFORM$SUFFIX"
          scripts/package-plugin "$BINARY" "dist/caulk-${GITHUB_REF_NAME#v}-$PLATFORM.tgz"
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
