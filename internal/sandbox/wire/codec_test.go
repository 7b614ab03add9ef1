package wire

import (
	"reflect"
	"testing"
)

var order = Order{Op: Start, Number: -3, Paths: []string{""}, Launch: Launch{
	Argv: []string{"/bin/sh", "\xff not UTF-8"}, Env: []string{"A=b"}, Dir: "/", Terminal: -1, Outlive: true,
	Mounts: []Mount{{Kind: HideFile, Source: "s", Target: "t", Data: "\x00", Make: true}}, Filter: "f", KeepCaps: 6,
	Landlock: Ruleset{Handled: 1 << 16, Scoped: 2, Rules: []Rule{{Path: "/", Access: 4, Except: []string{"/a"}}}},
}}

func TestEveryFieldArrives(t *testing.T) {
	data := encode(nil, &order)
	var got Order
	if err := decode(data, &got); err != nil || !reflect.DeepEqual(got, order) {
		t.Errorf("got %+v, %v", got, err)
	}
	for n := range data {
		if decode(data[:n], new(Order)) == nil {
			t.Errorf("the first %d bytes pass for a message", n)
		}
	}
	data[0]++
	if decode(data, new(Order)) == nil {
		t.Error("another version's message is accepted")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(nil, &order))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Order
		if decode(data, &first) != nil {
			return
		}
		if err := decode(encode(nil, &first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v became %+v, %v", first, second, err)
		}
	})
}
