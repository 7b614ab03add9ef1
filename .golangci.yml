version: "2"
run:
  tests: true
  timeout: 30m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  exclusions:
    generated: strict
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # The order of the layers is the table in docs/architecture.md, which internal/layers_test.go checks.
    depguard:
      rules:
        spawn:
          # efr starts efrd and the user's editor; all else goes through internal/spawn.
          files: ["**/internal/**", "!**/internal/spawn/**", "!**/internal/cli/**", "!**/internal/connect/**", "!**/*test/*.go", "!$test"]
          deny:
            - { pkg: os/exec, desc: only internal/spawn finds and starts a program }
        pure:
          # These are handed their facts.
          files: ["**/internal/sandbox/plan/**", "**/internal/cmdline/programs/**", "!$test"]
          deny:
            - { pkg: os, desc: this package reads no disk }
        clients:
          # They reach the gate through the API alone, so they decide nothing.
          list-mode: lax
          files: ["**/internal/{cli,remote,mcpserve,acp,connect}/**", "**/api/**", "!$test"]
          deny:
            - { pkg: github.com/efr-dev/efr/internal, desc: a client reaches the gate through the API }
          allow:
            - github.com/efr-dev/efr/internal/cli
            - github.com/efr-dev/efr/internal/claudesettings
            - github.com/efr-dev/efr/internal/connect
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/proctree
            - github.com/efr-dev/efr/internal/safepath
            - github.com/efr-dev/efr/internal/screen
            - github.com/efr-dev/efr/internal/shellquote
            - github.com/efr-dev/efr/internal/rules
            - github.com/efr-dev/efr/internal/buildinfo
        plan:
          list-mode: lax
          files: ["**/internal/sandbox/plan/**", "!$test"]
          deny:
            - { pkg: github.com/efr-dev/efr/internal, desc: the plan is a pure function of its facts }
          allow:
            - github.com/efr-dev/efr/internal/safepath
            - github.com/efr-dev/efr/internal/sandbox/wire
            - github.com/efr-dev/efr/internal/rules
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
