# make dist sets ARCH and RELEASE, and lays the tree out with install.sh.
name: efr
arch: ${ARCH}
version: ${RELEASE}
version_schema: none
section: utils
priority: optional
maintainer: The efr authors <efr-dev@users.noreply.github.com>
description: |-
  AI agent in your shell, behind a permission gate
  Before each tool call of the agent, efr decides whether it runs, runs in a
  kernel sandbox, waits for your answer or is denied. efr undo takes a turn back.
depends: [bubblewrap, zsh]
recommends: [ca-certificates, git]
contents:
  - src: .tools/dist/${ARCH}/deb/usr
    dst: /usr
    type: tree
    expand: true
