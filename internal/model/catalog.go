package model

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"
	"sync"

	"github.com/efr-dev/efr/internal/config"
)

// Listing is what efr's table says of a model.
type Listing struct {
	// Context and MaxOutput are the most tokens of a request and of a reply.
	Context   int   `json:"context"`
	MaxOutput int   `json:"output"`
	Price     Price `json:"price"`
}

// Price holds the rates of a model, those for short requests first. It is empty where they are not known.
type Price []Rates

// Rates are dollars for a million tokens, in a request of more than Above input tokens.
type Rates struct {
	Above      int64   `json:"above,omitempty"`
	Input      float64 `json:"input"`
	Cached     float64 `json:"cached"`
	CacheWrite float64 `json:"cache_write"`
	Output     float64 `json:"output"`
}

// Cost returns the dollars for one request: what the provider has charged, or else what the rates make it.
// It is nil if neither is known, or if the server has counted no tokens.
func (p Price) Cost(usage Usage) *float64 {
	if usage.Charged != nil || len(p) == 0 || usage.Input == 0 {
		return usage.Charged
	}
	rates := p[0]
	for _, long := range p[1:] {
		if usage.Input > long.Above {
			rates = long
		}
	}
	fresh := max(usage.Input-usage.Cached-usage.CacheWrite, 0)
	input := float64(fresh)*rates.Input + float64(usage.Cached)*rates.Cached + float64(usage.CacheWrite)*rates.CacheWrite
	return new((input + float64(usage.Output)*rates.Output) / 1e6)
}

// catalogJSON is written by the program in gen.
//
//go:embed models.json
var catalogJSON []byte

type table struct {
	Date   string
	Source string
	Models map[string]Listing
}

var catalog = sync.OnceValue(func() (t table) {
	_ = json.Unmarshal(catalogJSON, &t) // a test reads it
	return t
})

// PricesDate is the day on which the table of limits and prices was made.
func PricesDate() string { return catalog().Date }

// cloudAffix matches what clouds and gateways put around a model's name, as in
// "us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-opus-4-5@20251101" and "openai/gpt-5.5:online".
var cloudAffix = regexp.MustCompile(`^([a-z-]+\.)?(anthropic|openai)\.|^databricks-|-v1(:\d+)?$|-v\d+:\d+$|[@:\[].*$`)

// BaseName is a model's name as its maker spells it.
func BaseName(name string) string {
	name = strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])
	name = cloudAffix.ReplaceAllString(name, "")
	if strings.HasPrefix(name, "claude") {
		return strings.ReplaceAll(name, ".", "-")
	}
	return name
}

// unknownContext is assumed of a model that the table lacks. The server's own refusal, [ErrContextFull],
// has the last word.
const unknownContext = 128_000

// openWeights matches the models of the table that anybody can serve, at a price of their own or none.
var openWeights = regexp.MustCompile(`^deepseek|gemma|gpt-oss`)

// listing finds a model's limits and price. The limits hold under any of its names. A price does not,
// since clouds and gateways set their own, and a model on this machine has none.
func listing(cfg *config.Config, server Server, name string) Listing {
	found, listed := catalog().Models[name]
	if !listed {
		found = catalog().Models[BaseName(name)]
		found.Price = nil
	}
	if openWeights.MatchString(name) && !strings.HasSuffix(server.BaseURL.Hostname(), ".deepseek.com") {
		found.Price = nil
	}
	if server.Provider == "ollama" {
		found = Listing{}
	}
	found.Context = cmp.Or(found.Context, unknownContext)
	if own := cfg.Prices[name]; own.Complete() {
		found.Price = Price{{
			Input: float64(*own.Input), Output: float64(*own.Output),
			Cached: float64(*cmp.Or(own.Cached, own.Input)), CacheWrite: float64(*cmp.Or(own.CacheWrite, own.Input)),
		}}
	}
	return found
}
