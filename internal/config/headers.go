package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"golang.org/x/net/http/httpguts"
)

// Headers are HTTP headers by name. In a value, ${NAME} stands for a variable of the user's terminal,
// so that the config need not hold a key.
type Headers map[string]string

var variableInHeader = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// Variables names the variables that the values use.
func (h Headers) Variables() (names []string) {
	for _, value := range h {
		for _, match := range variableInHeader.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Expand fills in the variables. One that is empty, or that a header cannot carry, is an error.
func (h Headers) Expand(getenv func(name string) string) (map[string]string, error) {
	for _, name := range h.Variables() {
		switch value := getenv(name); {
		case value == "":
			return nil, fmt.Errorf("a header needs the variable %s, which is not set in this terminal", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("the variable %s has a line break or another character that a header cannot carry", name)
		}
	}
	expanded := make(map[string]string, len(h))
	for name, value := range h {
		expanded[name] = variableInHeader.ReplaceAllStringFunc(value, func(use string) string {
			return getenv(use[len("${") : len(use)-len("}")])
		})
	}
	return expanded, nil
}

// checkHeaders does not quote a value, which may be a key.
func (d *decoder) checkHeaders(at keyPath, headers Headers) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			d.reject(at.key(name), "expected the name of a header, such as X-Api-Key, with no colon or space")
		case !httpguts.ValidHeaderFieldValue(headers[name]):
			d.reject(at.key(name), "a header cannot carry a line break or another control character")
		}
	}
}
