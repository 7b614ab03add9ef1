package model

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// The variables with which Anthropic's own tools are pointed at a gateway.
const anthropicToken, anthropicHeaders = "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"

// headers are those that go with each request to a provider.
func (s Setup) headers(provider string) (map[string]string, error) {
	headers := map[string]string{}
	if provider == "anthropic" {
		for line := range strings.Lines(s.getenv(anthropicHeaders)) {
			if name, value, found := strings.Cut(line, ":"); found {
				headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
			}
		}
	}
	configured, err := s.Config.Providers[provider].Headers.Expand(s.getenv)
	if err != nil {
		return nil, fmt.Errorf("providers.%s.headers: %w", provider, err)
	}
	maps.Copy(headers, configured)
	return headers, nil
}

// keyLife is how long a command's key is used before the command runs again.
const keyLife = 5 * time.Minute

type fetchedKey struct {
	mu      sync.Mutex
	key     string
	expires time.Time
}

// fetchedKeys holds a *fetchedKey for each server, command and environment, so that a prompt does not
// wait for a password manager each time.
var fetchedKeys sync.Map

func (s Setup) keyFetcher(server Server, command []string) func(context.Context, string) (string, error) {
	source := "providers." + server.Provider + ".api_key_command"
	return func(ctx context.Context, refused string) (string, error) {
		entry, _ := fetchedKeys.LoadOrStore(fmt.Sprintf("%q %q %q", server.origin(), command, s.accounts()), &fetchedKey{})
		fetched := entry.(*fetchedKey)
		fetched.mu.Lock()
		defer fetched.mu.Unlock()
		if fetched.key != refused && time.Now().Before(fetched.expires) {
			return fetched.key, nil
		}
		printed, err := s.Run(ctx, command)
		if err != nil {
			return "", fmt.Errorf("%s failed: %w", source, err)
		}
		key, _, _ := strings.Cut(strings.TrimSpace(printed), "\n") // pass keeps notes below the first line
		if key = strings.TrimSpace(key); key == "" {
			return "", fmt.Errorf("%s printed no key", source)
		}
		if _, err := server.WithKey(key, source); err != nil {
			return "", err
		}
		fetched.key, fetched.expires = key, time.Now().Add(keyLife)
		return key, nil
	}
}

// accounts is a digest of the terminal's variables, less those that a shell changes by itself. Any of them,
// such as AWS_PROFILE, may choose whose key a command prints.
func (s Setup) accounts() [sha256.Size]byte {
	env := slices.DeleteFunc(slices.Sorted(slices.Values(s.Env)), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "PWD" || name == "OLDPWD" || name == "_"
	})
	return sha256.Sum256([]byte(strings.Join(env, "\x00")))
}
