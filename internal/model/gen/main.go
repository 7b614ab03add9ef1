// Gen writes the table of models' limits and prices, from the one in a wheel of the LiteLLM project. make models
// downloads the latest wheel and runs this:
//
//	go run ./internal/model/gen litellm-VERSION-….whl >internal/model/models.json
//
// It keeps the makers' own models that can call tools, and Claude under the names that Amazon and Google give it.
package main

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/efr-dev/efr/internal/model"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: gen litellm-VERSION-….whl")
	}
	source, err := readWheel(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	rows := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(source)) {
		if !source[name].wanted(name) {
			continue
		}
		row, err := json.Marshal(source[name].listing())
		if err != nil {
			log.Fatal(err)
		}
		short := name[strings.LastIndexByte(name, '/')+1:]
		rows[short] = fmt.Sprintf("%q:%s", short, row)
	}
	// One model to a line keeps the diff of a new table readable.
	models := strings.Join(slices.Sorted(maps.Values(rows)), ",\n")
	version, _, _ := strings.Cut(strings.TrimPrefix(filepath.Base(os.Args[1]), "litellm-"), "-")
	fmt.Printf("{\"date\":%q,\"source\":%q,\"models\":{\n%s\n}}\n", time.Now().Format(time.DateOnly), "litellm "+version, models)
}

func readWheel(path string) (source map[string]entry, _ error) {
	wheel, err := zip.OpenReader(path)
	if err != nil {
		return nil, err
	}
	defer wheel.Close()
	data, err := fs.ReadFile(wheel, "litellm/model_prices_and_context_window_backup.json")
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &source)
	return source, err
}

// entry is one model of the source. A field that is missing or of another type reads as empty.
type entry map[string]json.RawMessage

func (e entry) text(field string) string { return strings.Trim(string(e[field]), `"`) }

func (e entry) number(field string) float64 {
	n, _ := strconv.ParseFloat(string(e[field]), 64)
	return n
}

func (e entry) wanted(name string) bool {
	switch {
	case e.text("supports_function_calling") != "true", e.number("input_cost_per_token") == 0:
		return false
	case strings.HasPrefix(name, "ft:"), strings.Contains(name, "audio"):
		return false
	}
	switch e.text("litellm_provider") {
	case "openai", "anthropic", "gemini", "deepseek":
		return e.text("mode") == "chat" || e.text("mode") == "responses"
	case "bedrock_converse":
		return strings.Contains(name, "anthropic.claude") && !strings.Contains(name, "/")
	case "vertex_ai-anthropic_models":
		return strings.Contains(name, "@")
	}
	return false
}

var longInput = regexp.MustCompile(`^input_cost_per_token(_above_(\d+)k_tokens)$`)

func (e entry) listing() model.Listing {
	listing := model.Listing{
		Context: int(e.number("max_input_tokens")), MaxOutput: int(e.number("max_output_tokens")), Price: model.Price{e.rates("", 0)},
	}
	for _, field := range slices.Sorted(maps.Keys(e)) {
		if found := longInput.FindStringSubmatch(field); found != nil {
			thousands, _ := strconv.ParseInt(found[2], 10, 64) // the pattern takes only digits
			listing.Price = append(listing.Price, e.rates(found[1], thousands*1000))
		}
	}
	return listing
}

func (e entry) rates(suffix string, above int64) model.Rates {
	perMillion := func(field string) float64 {
		perToken := e.number(field + suffix)
		if perToken == 0 {
			perToken = e.number("input_cost_per_token" + suffix)
		}
		return math.Round(perToken*1e12) / 1e6
	}
	return model.Rates{
		Above: above, Input: perMillion("input_cost_per_token"), Output: perMillion("output_cost_per_token"),
		Cached: perMillion("cache_read_input_token_cost"), CacheWrite: perMillion("cache_creation_input_token_cost"),
	}
}
