package wire

import (
	"encoding/binary"
	"errors"
)

// version changes with any field of a message. The two programs can differ after an upgrade.
const version = 3

var errGarbled = errors.New("efrd and efr-sandbox are of different versions; run efr daemon restart")

// Message is an [*Order] or a [*Report].
type Message interface{ fields(c *codec) }

// codec reads or writes a message through one list of its fields. JSON would mangle the paths and
// variables that are not UTF-8, and gob would spend a tenth of a call on compiling its types.
type codec struct {
	data    []byte
	reading bool
	bad     bool
}

func encode(into []byte, m Message) []byte {
	c := codec{data: append(into, version)}
	m.fields(&c)
	return c.data
}

func decode(data []byte, m Message) error {
	if len(data) == 0 || data[0] != version {
		return errGarbled
	}
	c := codec{data: data[1:], reading: true}
	m.fields(&c)
	if c.bad || len(c.data) > 0 {
		return errGarbled
	}
	return nil
}

func number[T ~int](c *codec, n *T) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*n))
		return
	}
	value, size := binary.Varint(c.data)
	if size <= 0 {
		c.bad = true
		return
	}
	*n, c.data = T(value), c.data[size:]
}

// length passes the size of something whose every element takes at least a byte.
func length(c *codec, n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.data)) {
		c.bad = true
		return 0
	}
	return n
}

func flag(c *codec, b *bool) {
	n := 0
	if *b {
		n = 1
	}
	number(c, &n)
	if c.reading {
		*b = n != 0
	}
}

func text(c *codec, s *string) {
	n := length(c, len(*s))
	if c.reading {
		*s, c.data = string(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *s...)
	}
}

func list[T any](c *codec, items *[]T, item func(*codec, *T)) {
	if n := length(c, len(*items)); c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		item(c, &(*items)[i])
	}
}
