# The tests that are too slow for every push. The Makefile says what each group holds.
name: Long

on:
  workflow_dispatch:
  schedule:
    - cron: "43 2 * * 0"

permissions:
  contents: read

jobs:
  long:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    strategy:
      fail-fast: false
      matrix:
        group: [analysis, isolation, system, kernel, updates, cards, runs]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: make long-${{ matrix.group }}
