package view

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/timestamppb"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/screen"
)

// Object is a JSON object that keeps the order of its members.
type Object []Member

// Member is a name and any value that encoding/json takes.
type Member struct {
	Name  string
	Value any
}

// With returns the object with a member added or replaced.
func (o Object) With(name string, value any) Object {
	return append(slices.DeleteFunc(o, func(m Member) bool { return m.Name == name }), Member{name, value})
}

// MarshalJSON implements [json.Marshaler].
func (o Object) MarshalJSON() ([]byte, error) {
	out := bytes.NewBufferString("{")
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	for i, member := range o {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(`"` + member.Name + `":`)
		if err := encoder.Encode(member.Value); err != nil {
			return nil, err
		}
	}
	return append(out.Bytes(), '}'), nil
}

// ObjectOf turns a message of the API into efr's JSON. Unlike protojson it gives every field, enums as
// the words that users know, 64-bit numbers as numbers, bytes as text and a call's input as JSON.
func ObjectOf(message proto.Message) Object {
	reflected := message.ProtoReflect()
	fields := reflected.Descriptor().Fields()
	var object Object
	for i := range fields.Len() {
		field := fields.Get(i)
		name := string(field.Name())
		switch {
		case strings.HasPrefix(name, "native"), field.ContainingOneof() != nil && !field.HasOptionalKeyword():
		case field.IsList():
			list := reflected.Get(field).List()
			values := make([]any, list.Len())
			for i := range values {
				values[i] = jsonValue(field, list.Get(i))
			}
			object = append(object, Member{name, values})
		case field.HasPresence() && !reflected.Has(field):
			object = append(object, Member{name, nil})
		default:
			object = append(object, Member{name, jsonValue(field, reflected.Get(field))})
		}
	}
	return object
}

func jsonValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch value := value.Interface().(type) {
	case protoreflect.EnumNumber:
		// Every enum of the API is linked in, and so registered.
		enum, _ := protoregistry.GlobalTypes.FindEnumByName(field.Enum().FullName())
		return efrv1.Name(enum.New(value))
	case protoreflect.Message:
		if stamp, ok := value.Interface().(*timestamppb.Timestamp); ok {
			return stamp.AsTime()
		}
		return ObjectOf(value.Interface())
	case []byte:
		return string(value)
	case string:
		if field.Name() == "input" {
			return CallInput(value)
		}
		return value
	default:
		return value
	}
}

// CallInput is a call's input as JSON, or as a string if the model wrote none that is valid.
func CallInput(input string) any {
	if json.Valid([]byte(input)) {
		return json.RawMessage(input)
	}
	return input
}

// EventObject sets an event's type, its own fields and those of its kind side by side.
func EventObject(event *efrv1.Event) Object {
	reflected := event.ProtoReflect()
	kind := reflected.WhichOneof(reflected.Descriptor().Oneofs().ByName("kind"))
	if kind == nil {
		return append(Object{{"type", "unknown"}}, ObjectOf(event)...)
	}
	object := append(Object{{"type", kind.Name()}}, ObjectOf(event)...)
	for _, member := range ObjectOf(reflected.Get(kind).Message().Interface()) {
		object = object.With(member.Name, member.Value)
	}
	return object
}

// JSON shows each event as a line of JSON.
type JSON struct {
	Out io.Writer
	err error
}

// Show takes the next event.
func (v *JSON) Show(event *efrv1.Event) {
	if v.err == nil {
		v.err = screen.WriteJSON(v.Out, EventObject(event))
	}
}

// Draw returns the first error in writing.
func (v *JSON) Draw(Input) error { return v.err }
