# Installing and releasing. The Makefile includes this, and gives it GO, VERSION, LDFLAGS and build.

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
ARCHES ?= amd64 arm64

NFPM_VERSION := v2.46.3
NFPM := .tools/nfpm-$(NFPM_VERSION)/nfpm

# A .deb's version starts with a digit, which the name of an untagged commit may not.
RELEASE = $(shell echo '$(VERSION)' | sed -E 's/^v//; /^[0-9]+\.[0-9]/!s/^/0.0.0+/')

.PHONY: install uninstall dist check-install share nfpm

install: build share
	packaging/install.sh bin .tools/share '$(DESTDIR)' '$(PREFIX)'
	@echo 'efr is installed. To set it up, run: $(PREFIX)/bin/efr setup'

uninstall:
	cd '$(DESTDIR)$(PREFIX)' && rm -f bin/efr bin/efrd bin/efr-sandbox share/man/man1/efr.1.gz share/man/man1/efr-*.1.gz \
		share/bash-completion/completions/efr share/zsh/site-functions/_efr share/fish/vendor_completions.d/efr.fish \
		share/systemd/user/efrd.service && rm -rf share/efr share/doc/efr

# share makes the files that are the same on every architecture.
share: build
	rm -rf .tools/share && mkdir -p .tools/share/man
	for shell in bash zsh fish; do bin/efr completion $$shell > .tools/share/efr.$$shell || exit; done
	$(GO) run -ldflags '$(LDFLAGS)' ./packaging/manpages .tools/share/man
	gzip -9n .tools/share/man/*.1

dist: $(addprefix dist-,$(ARCHES))
	cd dist && sha256sum efr_$(RELEASE)_* > SHA256SUMS

dist-%: share $(NFPM)
	rm -rf .tools/dist/$* && mkdir -p dist
	GOOS=linux GOARCH=$* $(GO) build -trimpath -ldflags '$(LDFLAGS) -s -w' -o .tools/dist/$*/bin/ ./cmd/...
	packaging/install.sh .tools/dist/$*/bin .tools/share .tools/dist/$*/tar /usr/local
	tar -C .tools/dist/$*/tar/usr --owner=0 --group=0 --sort=name --transform 's,^local,efr_$(RELEASE)_linux_$*,' \
		-czf dist/efr_$(RELEASE)_linux_$*.tar.gz local
	packaging/install.sh .tools/dist/$*/bin .tools/share .tools/dist/$*/deb /usr
	ARCH=$* RELEASE=$(RELEASE) $(NFPM) package --config packaging/nfpm.yaml --target dist/efr_$(RELEASE)_$*.deb

nfpm: $(NFPM)

$(NFPM):
	GOBIN='$(CURDIR)/$(dir $@)' $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

check-install:
	packaging/check-install.sh
