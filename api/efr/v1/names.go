// Package efrv1 is efrd's gRPC API. Fields and methods are only ever added.
package efrv1

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// VersionKey is the metadata key in which a client names its version.
const VersionKey = "efr-version"

// ConfigKey is the metadata key in which a client names the directory of its config.
const ConfigKey = "efr-config-bin"

// Name is the word that users know an enum value by: "auto" for MODE_AUTO. It is empty for an
// unspecified or unknown value.
func Name(value protoreflect.Enum) string {
	known := value.Descriptor().Values().ByNumber(value.Number())
	if known == nil || value.Number() == 0 {
		return ""
	}
	_, word, _ := strings.Cut(string(known.Name()), "_")
	return strings.ToLower(word)
}

// StdinWindow is how many pieces of input a client of Run may send that have not been taken.
const StdinWindow = 4

// StoppedMark comes on the screen of a wrapped program when that has stopped, as after Ctrl+Z. It goes on
// when the client sends a line break as input.
const StoppedMark = "\x1b]efr;stopped\a"
