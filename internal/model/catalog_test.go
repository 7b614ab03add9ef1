package model

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/openai/openai-go/v3"
)

func TestTheDefaultModelsAreOnesThatTheirMakersName(t *testing.T) {
	for provider, want := range map[string]string{"openai": openai.ChatModelGPT6_2Sol, "anthropic": anthropic.ModelClaudeSonnet5_5} {
		if got := builtins[provider].defaultModel; got != want {
			t.Errorf("the default of %s is %s, and its SDK has %s", provider, got, want)
		}
	}
}

func TestTheTableHasItsSourceItsDateAndTheDefaultModels(t *testing.T) {
	if source := catalog().Source; !strings.HasPrefix(source, "litellm ") {
		t.Errorf("the source is %q", source)
	}
	if _, err := time.Parse(time.DateOnly, PricesDate()); err != nil {
		t.Error(err)
	}
	for provider, b := range builtins {
		if found := catalog().Models[b.defaultModel]; provider != "ollama" && provider != "openrouter" && (found.MaxOutput == 0 || len(found.Price) == 0) {
			t.Errorf("the table has %+v for %s", found, b.defaultModel)
		}
	}
}

func TestBaseName(t *testing.T) {
	for name, want := range map[string]string{
		"us.anthropic.claude-haiku-4-5-20251001-v1:0":                                  "claude-haiku-4-5-20251001",
		"arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-5": "claude-opus-5",
		"claude-opus-4-5@20251101":                                                     "claude-opus-4-5",
		"anthropic/claude-sonnet-4.6:online":                                           "claude-sonnet-4-6",
		"claude-opus-5[1m]":                                                            "claude-opus-5",
		"azure/GPT-5.5":                                                                "gpt-5.5",
		"deepseek-v3":                                                                  "deepseek-v3",
	} {
		if got := BaseName(name); got != want {
			t.Errorf("BaseName(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestCost(t *testing.T) {
	cfg := newSetup(t, "[prices.mine]\ninput = 1\noutput = 2").Config
	short := Usage{Input: 100_000, Cached: 60_000, CacheWrite: 30_000, Output: 1000}
	cases := []struct {
		provider, name string
		usage          Usage
		want           string
	}{
		{"openai", "gpt-6.2-sol", short, "0.1110"},
		{"openai", "gpt-6.2-sol", Usage{Input: 300_000}, "1.2000"},
		{"local", "mine", short, "0.1020"},
		{"openrouter", "openai/gpt-6.2-sol", Usage{Input: 1, Charged: new(0.5)}, "0.5000"},
		{"gateway", "openai/gpt-6.2-sol", short, "unknown"},
		{"openai", "gpt-6.2-sol-next", short, "unknown"},
		{"ollama", "deepseek-r1", short, "unknown"},
		{"local", "deepseek-v4-pro", short, "unknown"},
		{"deepseek", "deepseek-v4-pro", short, "0.0594"},
		{"openai", "gpt-6.2-sol", Usage{}, "unknown"},
	}
	for _, c := range cases {
		got := "unknown"
		address, err := url.Parse(builtins[c.provider].BaseURL)
		if err != nil {
			t.Fatal(err)
		}
		if cost := listing(cfg, Server{Provider: c.provider, BaseURL: address}, c.name).Price.Cost(c.usage); cost != nil {
			got = fmt.Sprintf("%.4f", *cost)
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
