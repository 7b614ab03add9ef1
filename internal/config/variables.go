package config

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// variableUse matches ${NAME} and ${NAME:-default}. They stand for a variable of the user's terminal, so
// that the config need not hold a key.
var variableUse = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)(:-[^}]*)?\}`)

// Expand fills in the variables that the values of a table use. One that is empty and has no default is an error.
func Expand(table map[string]string, getenv func(name string) string) (expanded map[string]string, err error) {
	expanded = make(map[string]string, len(table))
	for key, text := range table {
		expanded[key] = variableUse.ReplaceAllStringFunc(text, func(use string) string {
			match := variableUse.FindStringSubmatch(use)
			fallback, hasDefault := strings.CutPrefix(match[2], ":-")
			value := getenv(match[1])
			if value == "" && !hasDefault {
				err = fmt.Errorf("%s needs the variable %s, which is not set in this terminal", key, match[1])
			}
			return cmp.Or(value, fallback)
		})
	}
	return expanded, err
}

// Headers are HTTP headers by name. Their values may use variables.
type Headers map[string]string

// Variables names the variables that the values use.
func (h Headers) Variables() (names []string) {
	for _, value := range h {
		for _, match := range variableUse.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Expand is [Expand], and also refuses a value that a header cannot carry.
func (h Headers) Expand(getenv func(name string) string) (map[string]string, error) {
	for _, name := range h.Variables() {
		if !httpguts.ValidHeaderFieldValue(getenv(name)) {
			return nil, fmt.Errorf("the variable %s has a line break or another character that a header cannot carry", name)
		}
	}
	return Expand(h, getenv)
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
