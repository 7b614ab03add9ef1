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
        pure:
          # These are handed their facts.
          files: ["**/internal/sandbox/plan/**", "**/internal/cmdline/programs/**", "!$test"]
          deny:
            - { pkg: os, desc: this package reads no disk }
        daemon:
          list-mode: lax
          files: ["**/internal/daemon/**", "!$test"]
          deny: &upward [{ pkg: github.com/efr-dev/efr/internal, desc: imports point down the layers }]
          allow:
            - github.com/efr-dev/efr/internal/conversation
            - github.com/efr-dev/efr/internal/shell
            - github.com/efr-dev/efr/internal/agent
            - github.com/efr-dev/efr/internal/gate
            - github.com/efr-dev/efr/internal/approval
            - github.com/efr-dev/efr/internal/tools
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/program
            - github.com/efr-dev/efr/internal/proxy
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/snapshot
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/redact
            - github.com/efr-dev/efr/internal/remote
            - github.com/efr-dev/efr/internal/mcpserve
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/store
            - github.com/efr-dev/efr/internal/screen
            - github.com/efr-dev/efr/internal/rules
            - github.com/efr-dev/efr/internal/buildinfo
        cli:
          list-mode: lax
          files: ["**/internal/cli/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/cli
            - github.com/efr-dev/efr/internal/connect
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/proctree
            - github.com/efr-dev/efr/internal/screen
            - github.com/efr-dev/efr/internal/rules
            - github.com/efr-dev/efr/internal/buildinfo
        remote:
          list-mode: lax
          files: ["**/internal/remote/**", "**/internal/mcpserve/**", "**/internal/connect/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/screen
            - github.com/efr-dev/efr/internal/rules
            - github.com/efr-dev/efr/internal/buildinfo
        conversation:
          list-mode: lax
          files: ["**/internal/conversation/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/agent
            - github.com/efr-dev/efr/internal/gate
            - github.com/efr-dev/efr/internal/approval
            - github.com/efr-dev/efr/internal/tools
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/program
            - github.com/efr-dev/efr/internal/shell
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/store
            - github.com/efr-dev/efr/internal/rules
        agent:
          list-mode: lax
          files: ["**/internal/agent/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/gate
            - github.com/efr-dev/efr/internal/approval
            - github.com/efr-dev/efr/internal/tools
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/redact
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/store
            - github.com/efr-dev/efr/internal/rules
        gate:
          list-mode: lax
          files: ["**/internal/gate/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/approval
            - github.com/efr-dev/efr/internal/tools
            - github.com/efr-dev/efr/internal/hooks
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/program
            - github.com/efr-dev/efr/internal/redact
            - github.com/efr-dev/efr/internal/shell
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/proxy
            - github.com/efr-dev/efr/internal/snapshot
            - github.com/efr-dev/efr/internal/gitrepo
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/store
            - github.com/efr-dev/efr/internal/rules
        approval:
          list-mode: lax
          files: ["**/internal/approval/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/hooks
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/store
            - github.com/efr-dev/efr/internal/rules
        tools:
          list-mode: lax
          files: ["**/internal/tools/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/tools
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/program
            - github.com/efr-dev/efr/internal/redact
            - github.com/efr-dev/efr/internal/shell
            - github.com/efr-dev/efr/internal/login
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/proxy
            - github.com/efr-dev/efr/internal/snapshot
            - github.com/efr-dev/efr/internal/cmdline
            - github.com/efr-dev/efr/internal/gitrepo
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/rules
        hooks:
          list-mode: lax
          files: ["**/internal/hooks/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/program
            - github.com/efr-dev/efr/internal/redact
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/rules
        model:
          list-mode: lax
          files: ["**/internal/model/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/model
            - github.com/efr-dev/efr/internal/config
        program:
          list-mode: lax
          files: ["**/internal/program/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/rules
        shell:
          list-mode: lax
          files: ["**/internal/shell/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/redact
            - github.com/efr-dev/efr/internal/login
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/proxy
            - github.com/efr-dev/efr/internal/cmdline
            - github.com/efr-dev/efr/internal/config
            - github.com/efr-dev/efr/internal/rules
        login:
          list-mode: lax
          files: ["**/internal/login/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/sandbox/plan
            - github.com/efr-dev/efr/internal/sandbox/wire
            - github.com/efr-dev/efr/internal/gitrepo
            - github.com/efr-dev/efr/internal/proctree
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/rules
        sandbox:
          list-mode: lax
          files: ["**/internal/sandbox/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/sandbox
            - github.com/efr-dev/efr/internal/gitrepo
            - github.com/efr-dev/efr/internal/proctree
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/rules
        sandbox-plan:
          list-mode: lax
          files: ["**/internal/sandbox/plan/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/sandbox/wire
            - github.com/efr-dev/efr/internal/rules
        proxy:
          list-mode: lax
          files: ["**/internal/proxy/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/proxy
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/rules
        snapshot:
          list-mode: lax
          files: ["**/internal/snapshot/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/snapshot
            - github.com/efr-dev/efr/internal/gitrepo
            - github.com/efr-dev/efr/internal/rules
        cmdline:
          list-mode: lax
          files: ["**/internal/cmdline/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/cmdline
            - github.com/efr-dev/efr/internal/gitrepo
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/rules
        gitrepo:
          list-mode: lax
          files: ["**/internal/gitrepo/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/spawn
            - github.com/efr-dev/efr/internal/rules
        spawn-layer:
          list-mode: lax
          files: ["**/internal/spawn/**", "**/internal/redact/**", "**/internal/config/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/rules
        store:
          list-mode: lax
          files: ["**/internal/store/**", "!$test"]
          deny: *upward
          allow:
            - github.com/efr-dev/efr/internal/buildinfo
        rules:
          list-mode: lax
          files: ["**/internal/rules/**", "**/internal/proctree/**", "**/internal/screen/**", "**/internal/buildinfo/**", "!$test"]
          deny: *upward
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
