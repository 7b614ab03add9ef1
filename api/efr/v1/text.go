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
		switch isText := field.Kind() == protoreflect.StringKind; {
		case field.IsMap(), !isText && field.Kind() != protoreflect.MessageKind:
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				if isText {
					list.Set(i, protoreflect.ValueOfString(scrubText(field, list.Get(i).String(), hide)))
				} else {
					scrub(list.Get(i).Message(), hide)
				}
			}
		case !isText:
			scrub(value.Message(), hide)
		default:
			if text := scrubText(field, value.String(), hide); text != value.String() {
				message.Set(field, protoreflect.ValueOfString(text))
			}
		}
		return true
	})
}

func scrubText(field protoreflect.FieldDescriptor, text string, hide func(string) string) string {
	if hide != nil && !namesSomething(string(field.Name())) {
		text = hide(text)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func namesSomething(field string) bool {
	switch field {
	case "id", "conversation", "delegate", "tool", "dir", "project", "model", "provider", "native_owner":
		return true
	}
	return strings.HasSuffix(field, "_id")
}
