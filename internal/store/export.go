package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/buildinfo"
)

const (
	exportFormat  = "efr-export"
	exportVersion = 1
	// MaxExport is the size of the largest export that is read.
	MaxExport = 256 << 20
)

// Export is a conversation on its way to an archive or to another machine.
type Export struct {
	Events []*efrv1.Event
	// Question is the id of the question that moves with it, if one does.
	Question string
}

// document is an export as JSON. The checksum covers the rest as values, not as bytes, so that an
// editor's line endings or a formatter's spaces do not matter. It shows damage and careless edits, and
// proves nothing about who wrote the file: an import trusts no verdict in it.
type document struct {
	Format   string            `json:"format"`
	Version  int               `json:"version"`
	SHA256   string            `json:"sha256"`
	Question string            `json:"question,omitempty"`
	Manifest manifest          `json:"manifest"`
	Events   []json.RawMessage `json:"events"`
}

// Marshal writes the export, with a manifest for people and tools that do not read events.
func (e Export) Marshal() ([]byte, error) {
	doc := document{Format: exportFormat, Version: exportVersion, Question: e.Question, Manifest: manifestOf(e.Events)}
	for _, event := range e.Events {
		data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(event)
		if err != nil {
			return nil, err
		}
		doc.Events = append(doc.Events, data)
	}
	unsigned, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	if doc.SHA256, err = checksum(unsigned); err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	return append(data, '\n'), err
}

func checksum(data []byte) (string, error) {
	var values map[string]any
	if err := json.Unmarshal(data, &values); err != nil {
		return "", err
	}
	delete(values, "sha256")
	canonical, err := json.Marshal(values)
	return fmt.Sprintf("%x", sha256.Sum256(canonical)), err
}

// ReadExport reads what [Export.Marshal] wrote. All its events are of one conversation.
func ReadExport(data []byte) (Export, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var doc struct {
		Format, SHA256, Question string
		Version                  int
		Events                   []json.RawMessage
	}
	switch err := json.Unmarshal(data, &doc); {
	case err != nil:
		return Export{}, fmt.Errorf("the export is damaged: %w; export it again", err)
	case doc.Format != exportFormat:
		return Export{}, errors.New("this is no export of efr's; efr approvals export makes one")
	case doc.Version > exportVersion:
		return Export{}, fmt.Errorf("a newer efr wrote the export (format %d; this one reads %d); upgrade efr", doc.Version, exportVersion)
	}
	if sum, err := checksum(data); err != nil || sum != doc.SHA256 {
		return Export{}, errors.New("the export is damaged or was altered: its checksum does not match; export it again")
	}
	export := Export{Question: doc.Question}
	for i, raw := range doc.Events {
		event := &efrv1.Event{}
		if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(raw, event); err != nil {
			return Export{}, fmt.Errorf("event %d of the export is damaged: %w", i+1, err)
		}
		export.Events = append(export.Events, event)
		if !ValidID(event.Conversation) || event.Conversation != export.Events[0].Conversation {
			return Export{}, fmt.Errorf("event %d of the export is damaged: it names no valid conversation", i+1)
		}
	}
	if len(export.Events) == 0 {
		return Export{}, errors.New("the export holds no events")
	}
	return export, nil
}

// Portable returns a copy of an event that may leave the machine: hide takes keys out of its text, and
// what only its provider can read stays behind.
func Portable(event *efrv1.Event, hide func(string) string) *efrv1.Event {
	event = proto.CloneOf(event)
	efrv1.Scrub(event, hide)
	if replied := event.GetModelReplied(); replied != nil {
		replied.Native, replied.NativeOwner = nil, ""
	}
	return event
}

type manifest struct {
	Efr          string         `json:"efr"`
	Conversation string         `json:"conversation"`
	Turns        []manifestTurn `json:"turns"`
}

type manifestTurn struct {
	ID       string         `json:"id"`
	Provider string         `json:"provider"`
	Model    string         `json:"model"`
	Mode     string         `json:"mode"`
	Profile  string         `json:"profile"`
	Tools    []manifestTool `json:"tools"`
	Verdicts []verdict      `json:"verdicts"`
}

type manifestTool struct {
	Name        string `json:"name"`
	Approval    string `json:"approval"`
	MaxCalls    *int64 `json:"max_calls,omitempty"`
	TimeoutMS   int64  `json:"timeout_ms,omitempty"`
	MaxBytes    int64  `json:"max_bytes,omitempty"`
	SideEffects string `json:"side_effects,omitempty"`
}

// verdict is one decision of the rules, a guardrail, or whoever answered.
type verdict struct {
	Call     string `json:"call,omitempty"`
	By       string `json:"by"`
	About    string `json:"about,omitempty"`
	Decision string `json:"decision"`
	Rule     string `json:"rule,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

func manifestOf(events []*efrv1.Event) manifest {
	m := manifest{Efr: buildinfo.Version}
	for _, event := range events {
		m.Conversation = event.Conversation
		if started := event.GetTurnStarted(); started != nil {
			m.Turns = append(m.Turns, manifestTurnOf(event.TurnId, started))
		}
		for i, turn := range slices.Backward(m.Turns) {
			if turn.ID == event.TurnId {
				m.Turns[i].Verdicts = append(m.Turns[i].Verdicts, verdictsOf(event)...)
				break
			}
		}
	}
	return m
}

func manifestTurnOf(id string, started *efrv1.TurnStarted) manifestTurn {
	settings := started.Settings
	turn := manifestTurn{
		ID: id, Provider: started.Provider, Model: settings.GetModel(),
		Mode: efrv1.Name(settings.GetMode()), Profile: efrv1.Name(settings.GetProfile()), Tools: []manifestTool{}, Verdicts: []verdict{},
	}
	for _, t := range started.Tools {
		turn.Tools = append(turn.Tools, manifestTool{t.Name, t.Approval, t.MaxCalls, t.TimeoutMs, t.MaxBytes, t.SideEffects})
	}
	return turn
}

func verdictsOf(event *efrv1.Event) []verdict {
	v := verdict{Call: callOf(event), By: "rules"}
	switch kind := event.Kind.(type) {
	case *efrv1.Event_CallDecided:
		ruling := kind.CallDecided.Ruling
		v.About, v.Decision = kind.CallDecided.Call.GetTool()+": "+kind.CallDecided.Summary, efrv1.Name(ruling.GetDecision())
		if i := slices.IndexFunc(ruling.GetVerdicts(), func(each *efrv1.Verdict) bool { return each.Decision == ruling.Decision }); i >= 0 {
			v.Rule, v.Reason = ruling.Verdicts[i].Rule, ruling.Verdicts[i].Reason
		}
	case *efrv1.Event_Answered:
		v.By, v.About, v.Decision, v.Reason = efrv1.Name(kind.Answered.By), kind.Answered.Host, efrv1.Name(kind.Answered.Answer), kind.Answered.Reason
	case *efrv1.Event_HostReached:
		v.By, v.About, v.Decision, v.Rule = "proxy", kind.HostReached.Host, "deny", kind.HostReached.Rule
		if kind.HostReached.Allowed {
			v.Decision = "allow"
		}
	case *efrv1.Event_GuardrailChecked:
		checked := kind.GuardrailChecked
		v.By, v.About, v.Decision, v.Rule, v.Reason = "guardrail", checked.Stage, checked.Verdict, checked.Name, checked.Reason
	default:
		return nil
	}
	return []verdict{v}
}
