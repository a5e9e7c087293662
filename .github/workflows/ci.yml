name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: debian:12
      # The rigs make namespaces, mounts and cgroups.
      options: --privileged --init
    steps:
      - name: Install git and Python
        run: apt-get update -qq && apt-get install -y -qq bzip2 ca-certificates curl git python3 python3-venv
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The tests build the examples of earlier releases.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
