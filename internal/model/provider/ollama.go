package provider

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// loadedContext asks Ollama how large a context it has given the model, or returns 0. That may be far
// less than the model has, and Ollama then drops the start of a conversation with no error.
func (c *client) loadedContext(ctx context.Context) int {
	const ollamaPort = "11434"
	isOllama := c.Provider == "ollama" || c.BaseURL.Port() == ollamaPort
	if known := c.loaded.Load(); known != 0 || !isOllama {
		return int(known)
	}
	ctx, x := newExchange(ctx, c.Server, listSilence)
	defer x.end()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(c.BaseURL.String(), "/v1")+"/api/ps", nil)
	if err != nil {
		return 0
	}
	res, err := x.Do(req)
	if err != nil {
		return 0
	}
	defer res.Body.Close()
	var running struct {
		Models []struct {
			Name    string
			Context int64 `json:"context_length"`
		}
	}
	_ = json.NewDecoder(res.Body).Decode(&running) // an older one does not tell
	for _, m := range running.Models {
		if m.Name == c.Name || m.Name == c.Name+":latest" {
			c.loaded.Store(m.Context)
		}
	}
	return int(c.loaded.Load())
}
