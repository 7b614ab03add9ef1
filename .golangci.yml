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
    # Imports point down the table in docs/architecture.md, never up.
    depguard:
      rules:
        spawn:
          # efr starts efrd and the user's editor; all else goes through internal/spawn.
          files: ["**/internal/**", "!**/internal/spawn/**", "!**/internal/cli/**", "!**/internal/connect/**", "!**/*test/*.go", "!$test"]
          deny:
            - { pkg: os/exec, desc: only internal/spawn finds and starts a program }
        rules:
          files: ["**/internal/rules/**", "!$test"]
          deny:
            - { pkg: github.com/efr-dev/efr, desc: rules is the bottom layer }
        config-and-store:
          list-mode: lax
          files: ["**/internal/config/**", "**/internal/store/**", "**/internal/cmdline/**", "!$test"]
          deny:
            - { pkg: github.com/efr-dev/efr/internal, desc: imports point down the layers }
          allow:
            - github.com/efr-dev/efr/internal/buildinfo
            - github.com/efr-dev/efr/internal/rules
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/cmdline
        confinement:
          list-mode: lax
          files: ["**/internal/sandbox/**", "**/internal/proxy/**", "**/internal/snapshot/**", "!$test"]
          deny:
            - { pkg: github.com/efr-dev/efr/internal/shell, desc: imports point down the layers }
            - { pkg: github.com/efr-dev/efr/internal/model, desc: imports point down the layers }
            - &tools { pkg: github.com/efr-dev/efr/internal/tools, desc: imports point down the layers }
            - &gate { pkg: github.com/efr-dev/efr/internal/gate, desc: imports point down the layers }
            - &agent { pkg: github.com/efr-dev/efr/internal/agent, desc: imports point down the layers }
            - &daemon { pkg: github.com/efr-dev/efr/internal/daemon, desc: imports point down the layers }
            - &cli { pkg: github.com/efr-dev/efr/internal/cli, desc: imports point down the layers }
        shell-and-model:
          files: ["**/internal/shell/**", "**/internal/model/**", "!$test"]
          deny: [*tools, *gate, *agent, *daemon, *cli]
        tools:
          files: ["**/internal/tools/**", "**/internal/hooks/**", "!$test"]
          deny: [*gate, *agent, *daemon, *cli]
        gate:
          files: ["**/internal/gate/**", "!$test"]
          deny: [*agent, *daemon, *cli]
        agent:
          files: ["**/internal/agent/**", "!$test"]
          deny: [*daemon, *cli]
        clients:
          files: ["**/internal/cli/**", "**/internal/remote/**", "**/internal/mcpserve/**", "!$test"]
          deny: [*tools, *gate, *agent, *daemon]
        daemon:
          files: ["**/internal/daemon/**", "!$test"]
          deny: [*cli]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
