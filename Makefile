# make build    the programs, in bin/
# make demo     real commands through the real gate, in a throwaway home
# make test     all tests
# make test-kernels  the sandbox, a turn and an undo on Linux 6.1 and 6.12, in qemu
# make cover    coverage, with the end-to-end tests counted
# make lint     go vet, golangci-lint, deadcode, and the linters for shell and JavaScript
# make bench    the benchmarks, beside their peers
# make race     the tests of concurrency, under the race detector
# make fuzz     each fuzzer for FUZZTIME
# make api      the code that is generated from api/
# make models   the table of models' prices and limits, from LiteLLM's latest release
# make install, make dist: see docs/install.md

# scripts/setup.sh puts a Go toolchain here on a machine whose own is missing or too old.
export PATH := $(CURDIR)/.tools/go/bin:$(PATH)
export CGO_ENABLED := 0
# gRPC's tracing links html/template, which keeps the linker from dropping unused methods of the SDKs.
export GOFLAGS := $(shell PATH="$(PATH)" go env GOFLAGS) -tags=grpcnotrace
SHELL := /bin/sh
GO := env go

VERSION ?= $(shell git describe --tags --dirty 2>/dev/null | sed 's/^v//' | grep . || \
	git log -1 --format='0.1.0+%cd.%h' --date=format:%Y%m%d 2>/dev/null | grep . || echo 0.1.0)
LDFLAGS := -s -w -X github.com/efr-dev/efr/internal/buildinfo.Version=$(VERSION)
FUZZTIME ?= 10s
BENCH ?= .

TOOLS := $(CURDIR)/.tools/bin
GOLANGCI := $(TOOLS)/golangci-lint-v2.15.0
DEADCODE := $(TOOLS)/deadcode-v0.53.0

.PHONY: build demo test test-kernels cover lint bench race fuzz api models clean

build:
	$(GO) build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

demo: build
	@scripts/demo.sh bin

# Where the sandbox cannot run, its tests are skipped, and the check says why.
test: build
	@scripts/throwaway.sh bin efr sandbox check >/dev/null 2>&1 || scripts/throwaway.sh bin efr sandbox check || true
	$(GO) test -count=1 -timeout 40m ./...

test-kernels:
	scripts/test-kernels.sh

cover:
	scripts/cover.sh

lint: $(GOLANGCI) $(DEADCODE)
	$(GO) vet ./...
	$(GOLANGCI) run ./...
	@# deadcode succeeds whatever it finds. The packages outside internal/ are for other programs, or for tests.
	dead=$$($(DEADCODE) -test -filter '/efr/internal/' ./...) && echo "$$dead" && [ -z "$$dead" ]
	scripts/lint-scripts.sh

bench:
	$(GO) test -p 1 -run '^$$' -bench '$(BENCH)' -timeout 90m ./bench ./internal/...

race:
	CGO_ENABLED=1 $(GO) test -race -count=1 -timeout 30m ./internal/store ./internal/proxy ./internal/snapshot ./internal/gate
	EFR_TEST_RACE=1 $(GO) test -count=1 -timeout 30m -run 'TestManyTerminals|TestReadsOfOneReply|TestAJobsStart|TestASignedCommit' ./e2e

fuzz:
	@for package in $$(git grep -l '^func Fuzz' -- '*_test.go' | xargs -n1 dirname | sort -u); do \
		for name in $$(cat $$package/*_test.go | sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p'); do \
			$(GO) test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) ./$$package || exit 1; \
		done; \
	done

api:
	GOBIN=$(TOOLS) $(GO) install github.com/bufbuild/buf/cmd/buf@v1.75.0
	GOBIN=$(TOOLS) $(GO) install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
	GOBIN=$(TOOLS) $(GO) install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	export PATH="$(TOOLS):$$PATH"; buf lint && buf generate

# The wheel is only read as an archive, and none of its code runs.
models:
	rm -rf .tools/litellm
	python3 -m pip download --quiet --no-deps --only-binary :all: --dest .tools/litellm litellm
	$(GO) run ./internal/model/gen .tools/litellm/*.whl >.tools/litellm/models.json
	mv .tools/litellm/models.json internal/model/models.json

$(GOLANGCI):
	GOBIN=$(TOOLS) $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv $(TOOLS)/golangci-lint $@

$(DEADCODE):
	GOBIN=$(TOOLS) $(GO) install golang.org/x/tools/cmd/deadcode@v0.53.0
	mv $(TOOLS)/deadcode $@

clean:
	rm -rf bin dist .tools/rig .tools/race .tools/cover

-include packaging/dist.mk
