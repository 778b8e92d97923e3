name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-latest, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-latest, target: aarch64-apple-darwin}
          - {runner: windows-latest, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: 2_28
          args: --release --out dist
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - name: Install the wheel, and load and query with it
        shell: bash
        run: |
          pip install --no-index --find-links dist driftline
          driftline load testdata/customers/drops lake --contract testdata/customers/contract.yaml
          python -c "import driftline; assert driftline.sql(\"from 'lake'\").count() == 8"
          python -c "import pathlib; assert all(it.stat().st_size < 100e6 for it in pathlib.Path('dist').iterdir())"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/*.whl
  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions: {contents: write}
    steps:
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --generate-notes
        env: {GH_TOKEN: "${{ github.token }}"}
