package efrv1

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Scrub makes every string of a message valid UTF-8, which protobuf demands and file names do not
// promise. It also passes each through hide, if that is not nil, but for ids and directories, which
// a turn needs unchanged to go on.
func Scrub(message proto.Message, hide func(string) string) {
	scrub(message.ProtoReflect(), hide)
}

func scrub(message protoreflect.Message, hide func(string) string) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		clean := func(value protoreflect.Value) protoreflect.Value {
			if field.Kind() == protoreflect.MessageKind {
				scrub(value.Message(), hide)
				return value
			}
			text := value.String()
			if hide != nil && !namesSomething(string(field.Name())) {
				text = hide(text)
			}
			return protoreflect.ValueOfString(strings.ToValidUTF8(text, "\uFFFD"))
		}
		switch {
		case field.IsMap(), field.Kind() != protoreflect.StringKind && field.Kind() != protoreflect.MessageKind:
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				list.Set(i, clean(list.Get(i)))
			}
		default:
			message.Set(field, clean(value))
		}
		return true
	})
}

func namesSomething(field string) bool {
	switch field {
	case "id", "conversation", "delegate", "tool", "dir", "project", "model", "provider", "native_owner":
		return true
	}
	return strings.HasSuffix(field, "_id")
}
