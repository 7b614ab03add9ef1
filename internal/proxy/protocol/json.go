package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Object is a JSON object with its values unread. Unlike a struct it tells "Operation" from "operation".
type Object map[string]json.RawMessage

// ParseObject reads a JSON object in which no key comes twice at any depth, in any letter case. If keys are given,
// it may have no others.
func ParseObject(body []byte, keys ...string) (Object, error) {
	var object Object
	if err := json.Unmarshal(body, &object); err != nil || !utf8.Valid(body) {
		return nil, errors.New("it is no JSON object")
	}
	for key := range object {
		if len(keys) > 0 && !slices.Contains(keys, key) {
			return nil, fmt.Errorf("efr does not know its key %.20q", key)
		}
	}
	return object, checkKeys(json.NewDecoder(bytes.NewReader(body)))
}

// checkKeys reads one value, which json.Unmarshal has found to be valid and not too deep.
func checkKeys(decoder *json.Decoder) error {
	start, err := decoder.Token()
	if _, isNested := start.(json.Delim); !isNested {
		return err
	}
	seen := map[string]bool{}
	for decoder.More() {
		if start == json.Delim('{') {
			token, _ := decoder.Token()
			key, _ := token.(string)
			folded := strings.ToLower(strings.ToUpper(key))
			if seen[folded] {
				return fmt.Errorf("it has the key %.20q twice", key)
			}
			seen[folded] = true
		}
		if err := checkKeys(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// Text returns a value that is a string or a number, and "" for any other.
func (o Object) Text(key string) string {
	var text string
	if json.Unmarshal(o[key], &text) == nil {
		return text
	}
	var number json.Number
	_ = json.Unmarshal(o[key], &number) // it stays empty
	return number.String()
}

// Object returns a value that is an object, and nil for any other.
func (o Object) Object(key string) (inner Object) {
	_ = json.Unmarshal(o[key], &inner) // it stays nil
	return inner
}

// Objects returns a value that is an object, or the objects in one that is a list.
func (o Object) Objects(key string) (list []Object) {
	if single := o.Object(key); single != nil {
		return []Object{single}
	}
	_ = json.Unmarshal(o[key], &list) // it stays empty
	return list
}

// LFSOperation returns "download" or "upload" for a request to Git LFS's batch API.
func LFSOperation(body []byte) (string, error) {
	request, err := ParseObject(body, "operation", "objects", "transfers", "ref", "hash_algo")
	if err != nil {
		return "", err
	}
	operation := request.Text("operation")
	if operation != "download" && operation != "upload" {
		return "", errors.New("it is neither a download nor an upload")
	}
	return operation, nil
}

// IsLFSDownload reports whether a body asks Git LFS's batch API for a download.
func IsLFSDownload(body []byte) bool {
	operation, _ := LFSOperation(body)
	return operation == "download"
}
