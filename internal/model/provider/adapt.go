package provider

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/model"
)

// serverLimits are what a server's refusals have taught about one of its models.
type serverLimits struct {
	// onlyChat says that the server has refused responses.
	onlyChat atomic.Bool
	// maxOutput is set once the server has refused the model's own limit. It is negative for none at all.
	maxOutput atomic.Int64
	// unknownFields has the names of the optional fields that the server does not take.
	unknownFields sync.Map
}

// knownLimits holds the *serverLimits of each server and model until efrd stops.
var knownLimits sync.Map

var (
	// aboutOutputLimit matches the words of a server that allows less than the model.
	aboutOutputLimit = regexp.MustCompile(`(?i)max_?(completion_|output_?)?tokens|in the (completion|output)`)
	number           = regexp.MustCompile(`\b\d{4,7}\b`)
)

// leastOutput is the lowest limit that is worth asking for.
const leastOutput = 4000

// adapt learns from a refusal what the server cannot take, and reports whether a new request will differ.
func (c *client) adapt(e model.Endpoint, req model.Request, refused *refusal, out *draft) bool {
	switch {
	case e.OrChat && refused.unknownPath():
		c.onlyChat.Store(true)
		return true
	case refused.status == http.StatusTooManyRequests:
		return false
	case aboutOutputLimit.MatchString(refused.message):
		return c.lowerOutput(e, refused)
	}
	for _, field := range optionalFields(e, req) {
		if !refused.invalid() || !strings.Contains(refused.message, field) {
			continue
		}
		if _, known := c.unknownFields.LoadOrStore(field, true); !known {
			out.deliver(model.Delta{Retry: cause(e, refused) + "; efr leaves out " + field})
			return true
		}
	}
	return false
}

func (c *client) lowerOutput(e model.Endpoint, refused *refusal) bool {
	lower := e.MaxOutput / 2
	// What does not fit into this request's context, or today's credit, says nothing of the next turn.
	if refused.contextFull() || refused.outOfCredit() {
		if lower >= leastOutput {
			c.roomForOutput.Store(int64(lower))
		}
		return lower >= leastOutput
	}
	for _, digits := range number.FindAllString(refused.message, -1) {
		if named, _ := strconv.Atoi(digits); named >= leastOutput && named < e.MaxOutput {
			lower = named
		}
	}
	switch {
	case lower >= leastOutput:
	case e.MaxOutput > 0 && e.API == config.OpenAIChat:
		lower = -1 // it may not know the field
	default:
		return false
	}
	c.maxOutput.Store(int64(lower))
	c.roomForOutput.Store(0)
	return true
}

// optionalFields are those that efr adds to a request by itself, and that it works without.
func optionalFields(e model.Endpoint, req model.Request) []string {
	fields := []string{"parallel_tool_calls", "stream_options", "prompt_cache_key", "tool_choice"}
	if req.Effort == "" && e.API == config.OpenAIChat {
		fields = append(fields, "reasoning_effort")
	}
	return fields
}

func (c *client) omitted(e model.Endpoint, req model.Request) []string {
	return slices.DeleteFunc(optionalFields(e, req), func(field string) bool {
		_, unknown := c.unknownFields.Load(field)
		return !unknown
	})
}

func withoutFields(object []byte, names []string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	for _, name := range names {
		delete(fields, name)
	}
	return json.Marshal(fields)
}
