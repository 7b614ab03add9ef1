package login

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/spawn"
)

// An LFS server answers with addresses and the headers that open them, which may hold the user's own
// password. So efrd keeps those, and gives the call an address of its own for each.

const (
	transferPath = "/transfer/"
	maxLFSAnswer = 32 << 20
)

// An action is an address that an LFS server hands out; see its batch API.
type action struct {
	Href   string            `json:"href"`
	Header map[string]string `json:"header,omitempty"`
}

// A transfer is an action that efrd keeps.
type transfer struct {
	action
	use rules.LoginUse
	via *http.Transport
	// whole says that it is the server's API, and not one object.
	whole bool
}

// keep returns the action that stands for a transfer in the call.
func (l *Loan) keep(t transfer) action {
	name := rand.Text()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.transfers[name] = t
	return action{Href: "http://" + l.web + transferPath + name, Header: map[string]string{"Authorization": "lent"}}
}

func lfsWrites(method, endpoint string, body []byte) bool {
	if method == http.MethodGet {
		return false
	}
	// A map, since a struct would take "Operation" for the field that the server reads.
	var fields map[string]json.RawMessage
	isBatch := strings.HasSuffix(endpoint, "objects/batch") && json.Unmarshal(body, &fields) == nil
	return !isBatch || string(fields["operation"]) != `"download"` || bytes.Contains(body, []byte(`"upload"`))
}

// relayLFSLogin runs git-lfs-authenticate, and keeps the token that it prints.
func (l *Loan) relayLFSLogin(cmd *spawn.Cmd, r request, asked rules.LoginUse) error {
	cmd.Stdout = nil
	out, err := cmd.Output()
	if err != nil {
		return err
	}
	t := transfer{use: asked, via: l.transport(l.Places.Getenv("GIT_SSL_CAINFO")), whole: true}
	if err := json.Unmarshal(out, &t.action); err != nil {
		return errors.New("the server's answer to git-lfs-authenticate is not JSON")
	}
	return json.NewEncoder(r.out).Encode(l.keep(t))
}

func (l *Loan) answerBatch(w http.ResponseWriter, response *http.Response, use rules.LoginUse, via *http.Transport) error {
	var batch struct {
		Transfer string `json:"transfer,omitempty"`
		Message  string `json:"message,omitempty"`
		Objects  []struct {
			OID           string            `json:"oid"`
			Size          int64             `json:"size"`
			Authenticated bool              `json:"authenticated"`
			Actions       map[string]action `json:"actions,omitempty"`
			Error         json.RawMessage   `json:"error,omitempty"`
		} `json:"objects"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxLFSAnswer)).Decode(&batch); err != nil {
		return fmt.Errorf("the LFS server answered %s, and no JSON", response.Status)
	}
	asked := response.Request
	for i, object := range batch.Objects {
		batch.Objects[i].Authenticated = true
		for name, given := range object.Actions {
			// As Git LFS does, the password goes along to the server that it was for.
			if sameServer := strings.HasPrefix(given.Href, asked.URL.Scheme+"://"+asked.URL.Host+"/"); sameServer && given.Header == nil {
				given.Header = map[string]string{"Authorization": asked.Header.Get("Authorization")}
			}
			object.Actions[name] = l.keep(transfer{action: given, use: use, via: via})
		}
	}
	text, err := json.Marshal(batch)
	if err == nil {
		answer(w, response, bytes.NewReader(text))
	}
	return err
}

func (l *Loan) transfer(w http.ResponseWriter, r *http.Request, path string) error {
	name, below, _ := strings.Cut(path, "/")
	l.mu.Lock()
	t, known := l.transfers[name]
	l.mu.Unlock()
	to, err := url.Parse(t.Href)
	if !known || err != nil {
		return errors.New("efr knows no such transfer")
	}
	var body io.Reader = r.Body
	writes := r.Method != http.MethodGet
	if t.whole {
		data, err := io.ReadAll(io.LimitReader(r.Body, maxLFSAnswer))
		if err != nil {
			return err
		}
		to, body, writes = to.JoinPath(below), bytes.NewReader(data), lfsWrites(r.Method, below, data)
	}
	if asked := t.use; writes && !asked.Write {
		asked.Write = true
		return l.refuse(asked, "this call may only read")
	}
	header := http.Header{}
	for name, value := range t.Header {
		header.Set(name, value)
	}
	response, err := forward(t.via, r, to, body, header)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if t.whole && below == "objects/batch" {
		return l.answerBatch(w, response, t.use, t.via)
	}
	answer(w, response, response.Body)
	return nil
}
