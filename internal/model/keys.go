package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/config"
)

// KeyVariables names the variables that hold a key of a model, which no tool call may see.
func KeyVariables(cfg *config.Config) []string {
	names := []string{
		"OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "ANTHROPIC_API_KEY", anthropicToken, anthropicHeaders,
		"OPENROUTER_API_KEY", "GEMINI_API_KEY", "DEEPSEEK_API_KEY",
	}
	for _, provider := range cfg.Providers {
		if provider.APIKeyEnv != "" {
			names = append(names, provider.APIKeyEnv)
		}
		names = append(names, provider.Headers.Variables()...)
	}
	return names
}

// WithoutKeys returns a copy of env that lacks the [KeyVariables].
func WithoutKeys(cfg *config.Config, env []string) []string {
	keys := KeyVariables(cfg)
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(keys, name)
	})
}

// WithKey returns the server with a key from source, if that can be a key.
func (s Server) WithKey(key, source string) (Server, error) {
	if key == "" {
		return Server{}, fmt.Errorf("%s got no key; paste it at the prompt, or pipe it in", source)
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Server{}, fmt.Errorf("the key from %s is not one word of ASCII; copy it again", source)
	}
	s.Key, s.KeySource = key, source
	return s, nil
}

const keyFormat = 1

// storedKey is a file in secrets/. It names the server that the key was given for, so that a changed
// base_url or OPENAI_BASE_URL cannot send the key elsewhere.
type storedKey struct {
	Version int    `json:"version"`
	Origin  string `json:"origin"`
	Key     string `json:"key"`
}

func keyFile(paths config.Paths, provider string) string {
	return filepath.Join(paths.Secrets(), "model-"+url.PathEscape(provider)+".json")
}

func (s Server) origin() string { return s.BaseURL.Scheme + "://" + s.BaseURL.Host }

// SaveKey stores the server's key.
func SaveKey(paths config.Paths, server Server) error {
	data, err := json.Marshal(storedKey{Version: keyFormat, Origin: server.origin(), Key: server.Key})
	if err != nil {
		return err
	}
	return config.WriteFile(keyFile(paths, server.Provider), data)
}

// RemoveKey forgets the stored key of a provider.
func RemoveKey(paths config.Paths, provider string) error {
	err := os.Remove(keyFile(paths, provider))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("no key of %s is stored", provider)
	}
	return err
}

func hasStoredKey(paths config.Paths, provider string) bool {
	_, err := os.Stat(keyFile(paths, provider))
	return err == nil
}

// loadKey returns "" if no key is stored.
func loadKey(paths config.Paths, server Server) (string, error) {
	file := keyFile(paths, server.Provider)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the key of %s: %w", server.Provider, err)
	}
	var stored storedKey
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > keyFormat:
		return "", fmt.Errorf("%s has format %d, from a newer efr; upgrade efr, or run efr login %s", file, stored.Version, server.Provider)
	case err != nil || stored.Key == "":
		return "", fmt.Errorf("%s is damaged; run efr login %s", file, server.Provider)
	case stored.Origin != server.origin():
		return "", fmt.Errorf("the stored key of %[1]s is for %s, so efr does not send it to %s; run efr login %[1]s, or efr login --remove %[1]s",
			server.Provider, stored.Origin, server.origin())
	}
	return stored.Key, nil
}
