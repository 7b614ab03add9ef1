package relay

import (
	"context"
	"io"
	"net"
	"testing"
)

// connected returns both ends of a connection on loopback.
func connected(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err != nil {
		t.Fatal(err)
	}
	if far, err = listener.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func TestAClientThatHasStoppedWritingGetsItsAnswer(t *testing.T) {
	client, fromClient := connected(t)
	toServer, server := connected(t)
	go Plain(t.Context(), fromClient, toServer)
	_, _ = io.WriteString(client, "question")
	_ = client.CloseWrite()
	question, _ := io.ReadAll(server)
	_, _ = io.WriteString(server, "answer")
	_ = server.Close()
	if answer, _ := io.ReadAll(client); string(question) != "question" || string(answer) != "answer" {
		t.Errorf("the server got %q, and the client %q", question, answer)
	}
}

func TestARefusalOrTheEndOfTheContextCutsBothSides(t *testing.T) {
	ended, end := context.WithCancel(t.Context())
	end()
	for name, run := range map[string]func(client, server net.Conn){
		"refusal": func(client, server net.Conn) { Checked(t.Context(), client, server, func() bool { return false }) },
		"context": func(client, server net.Conn) { Plain(ended, client, server) },
	} {
		client, fromClient := connected(t)
		toServer, server := connected(t)
		run(fromClient, toServer)
		for _, side := range []net.Conn{client, server} {
			if _, err := side.Read(make([]byte, 1)); err == nil {
				t.Errorf("after the %s a side still reads", name)
			}
		}
	}
}
