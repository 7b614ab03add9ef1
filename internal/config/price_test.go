package config

import (
	"strings"
	"testing"
)

func TestPricesAreReadAndWrittenBack(t *testing.T) {
	c := must(Parse("f", "turn.max_cost = 5\n[prices.'gpt-5.1']\ninput = 0\noutput = 1_200.5\ncached = 3e-2"))
	for _, c := range []*Config{c, must(Parse("f", c.TOML()))} {
		price := c.Prices["gpt-5.1"]
		if !price.Complete() || *price.Input != 0 || *price.Output != 1200.5 || *price.Cached != 0.03 || price.CacheWrite != nil {
			t.Errorf("the price came back as\n%s", must(c.Get("prices")))
		}
		if *c.Turn.MaxCost != 5 {
			t.Errorf("max_cost is %v", *c.Turn.MaxCost)
		}
	}
	if warnings := must(Parse("f", "prices.x.input = 1")).Warnings(); len(warnings) != 1 {
		t.Errorf("half a price gives the warnings %q", warnings)
	}
}

func TestBadPricesKeysAndHeadersNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"[prices.gpt-5.1]\ninput = 1":                                     `needs quotes, as in prices."gpt-5.1"`,
		"prices.x.input = -1":                                             "not an amount",
		"prices.x.input = nan":                                            "not an amount",
		"turn.max_cost = inf":                                             "not an amount",
		"turn.max_cost = '$5'":                                            "expected an amount of dollars",
		"turn.max_cost = 0":                                               "unset the key for no limit",
		"sandbox.read_roots = ['notes']":                                  "must start with / or ~/",
		"providers.openai.api_key_command = []":                           "name a program",
		"providers.openai.api_key_command = ['./key']":                    "must be a name on PATH",
		"providers.openai = {api_key_command = ['x'], api_key_env = 'K'}": "give either",
		"providers.openai.headers = {'X-Key:' = 'a'}":                     "no colon",
		`providers.openai.headers.X-Key = "a\nb"`:                         "line break",
		"mcp.x = {command = ['x'], headers = {A = 'b'}}":                  "only a server with a url",
		"[[hooks]]\nevent = 'turn_end'":                                   "command is missing",
	} {
		if _, err := Parse("f", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
