package proxy

import (
	"bytes"
	"crypto/tls"
	"net"
	"strings"
	"testing"
	"testing/iotest"
)

type recorder struct {
	replayConn
	sent bytes.Buffer
}

func (r *recorder) Write(p []byte) (int, error) { return r.sent.Write(p) }

// helloFor returns the first bytes of a real client.
func helloFor(name string) []byte {
	conn := &recorder{replayConn: replayConn{reader: strings.NewReader("")}}
	_ = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
	return conn.sent.Bytes()
}

// inRecordsOf splits a hello, as clients do that want to get past a filter.
func inRecordsOf(size int, hello []byte) (split []byte) {
	for body := hello[5:]; len(body) > 0; {
		n := min(size, len(body))
		split = append(append(split, hello[0], hello[1], hello[2], 0, byte(n)), body[:n]...)
		body = body[n:]
	}
	return split
}

var warningAlert = []byte{21, 3, 1, 0, 2, 1, 90}

var openings = []struct {
	name, host string
	opening    []byte
	passes     bool
}{
	{"the host's name", "a.example:443", helloFor("a.example"), true},
	{"in another case", "a.example:443", helloFor("A.Example"), true},
	{"split into records", "a.example:443", inRecordsOf(7, helloFor("a.example")), true},
	{"no name to an address", "192.0.2.1:443", helloFor(""), true},
	{"SSH on its port", "a.example:22", []byte("SSH-2.0-client\r\n"), true},

	{"another name", "a.example:443", helloFor("b.example"), false},
	{"a name below the host", "a.example:443", helloFor("x.a.example"), false},
	{"another name on another port", "a.example:8443", helloFor("b.example"), false},
	{"another name, split", "a.example:8443", inRecordsOf(1, helloFor("b.example")), false},
	{"another name after an alert", "a.example:8443", append(bytes.Clone(warningAlert), helloFor("b.example")...), false},
	{"a name that only folds to the host's", "k.example:443", helloFor("\u212a.example"), false},
	{"no name to a name", "a.example:443", helloFor(""), false},
	{"a name to an address", "192.0.2.1:443", helloFor("b.example"), false},
	{"half a hello", "a.example:8443", helloFor("a.example")[:40], false},
	{"HTTP on the port of HTTPS", "a.example:443", []byte("GET / HTTP/1.1\r\nHost: b.example\r\n\r\n"), false},
}

func TestCheckOpening(t *testing.T) {
	for _, c := range openings {
		t.Run(c.name, func(t *testing.T) {
			for _, ahead := range []int{0, 3, len(c.opening)} {
				rest := bytes.NewReader(c.opening[ahead:])
				first, err := checkOpening(c.host, c.opening[:ahead], iotest.OneByteReader(rest))
				if (err == nil) != c.passes {
					t.Fatalf("with %d bytes sent ahead: %v", ahead, err)
				}
				if c.passes && !bytes.Equal(first, c.opening[:len(c.opening)-rest.Len()]) {
					t.Errorf("with %d bytes sent ahead, what was read is not what is passed on", ahead)
				}
			}
		})
	}
}

func FuzzOpeningNamesTheHost(f *testing.F) {
	for _, c := range openings {
		f.Add(c.opening)
	}
	f.Fuzz(func(t *testing.T, opening []byte) {
		const host = "a.example"
		first, err := checkOpening(net.JoinHostPort(host, "443"), nil, bytes.NewReader(opening))
		if err != nil {
			return
		}
		if name, _ := serverName(bytes.NewReader(first)); !bytes.HasPrefix(opening, first) || strings.ToLower(name) != host {
			t.Errorf("passed on %q, which names %q", first, name)
		}
	})
}
