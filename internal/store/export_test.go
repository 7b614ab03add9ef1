package store

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
)

func exported(t testing.TB, conversation string) string {
	t.Helper()
	data, err := Export{Events: []*efrv1.Event{started(conversation, second, efrv1.Origin_ORIGIN_TERMINAL), notice(conversation, second, "<é>")}}.Marshal()
	must(t, err)
	return string(data)
}

func TestAnExportOpensHoweverItWasSaved(t *testing.T) {
	clean := exported(t, first)
	var compact bytes.Buffer
	must(t, json.Compact(&compact, []byte(clean)))
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "on one line": compact.String(),
	} {
		if export, err := ReadExport([]byte(text)); err != nil || export.Events[1].GetNotice().Text != "<é>" {
			t.Errorf("%s: got %v, %v", name, export, err)
		}
	}
}

func TestABadExportIsRefusedByName(t *testing.T) {
	clean := exported(t, first)
	for want, text := range map[string]string{
		"damaged":                 clean[:len(clean)/2],
		"altered":                 strings.ReplaceAll(clean, "a title", "another"),
		"newer efr":               strings.Replace(clean, `"version": 1`, `"version": 2`, 1),
		"no export":               `{"events": []}`,
		"no valid conversation":   exported(t, "../../../etc"),
		"checksum does not match": strings.Replace(clean, `"format"`, `"question": "x", "format"`, 1),
	} {
		if _, err := ReadExport([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func FuzzReadExport(f *testing.F) {
	f.Add(exported(f, first))
	f.Fuzz(func(t *testing.T, text string) {
		export, _ := ReadExport([]byte(text))
		for _, event := range export.Events {
			if !ValidID(event.Conversation) {
				t.Errorf("the conversation %q was taken", event.Conversation)
			}
		}
	})
}
