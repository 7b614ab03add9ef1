package login

import (
	"encoding/base64"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/proxy"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/standin"
)

// secretsFor lists the secret values that are lent to a host.
func (l *Loan) secretsFor(hostPort string) (uses []rules.LoginUse) {
	for _, use := range l.Grant.Logins {
		named, _ := proxy.Canonical(use.Host) // it may have no port
		if use.Kind == rules.SecretValue && (rules.MatchHost(use.Host, hostPort) || proxy.SameHost(named, hostPort)) {
			uses = append(uses, use)
		}
	}
	return uses
}

// secretIn returns a lent secret whose stand-in is a request's login, or nil.
func (l *Loan) secretIn(req *http.Request, hostPort string) *rules.LoginUse {
	for _, use := range l.secretsFor(hostPort) {
		if _, swapped := swap(req.Header.Get("Authorization"), l.Secrets[use.Variables[0]]); len(swapped) > 0 {
			return &use
		}
	}
	return nil
}

// withSecrets returns a sender that puts the real values in the place of their stand-ins, in a request's headers.
func (l *Loan) withSecrets(hostPort string, send proxy.Sender) proxy.Sender {
	uses := l.secretsFor(hostPort)
	if len(uses) == 0 {
		return send
	}
	return func(req *http.Request) (*http.Response, error) {
		// A later request may be shown what an earlier one has sent, so every answer of the host is searched.
		var hidden []standin.Pair
		for _, use := range uses {
			pairs := l.Secrets[use.Variables[0]]
			swapped := swapHeaders(req.Header, pairs)
			hidden = slices.Concat(hidden, pairs, swapped)
			if err := l.checkSwap(req, use, len(swapped) > 0); err != nil {
				return nil, err
			}
		}
		req.Header.Del("Range") // it could fetch an echo in pieces
		return proxy.Concealing(send, hidden)(req)
	}
}

// checkSwap records the use of a secret, or refuses a request in which it could not be kept safe or could not work.
func (l *Loan) checkSwap(req *http.Request, use rules.LoginUse, swapped bool) error {
	inAddress := slices.ContainsFunc(l.Secrets[use.Variables[0]], func(p standin.Pair) bool { return strings.Contains(req.URL.String(), p.MadeUp) })
	_, port, _ := net.SplitHostPort(use.Host) // none
	switch {
	case inAddress:
		return l.refuse(use, "its stand-in is in the address, and efr puts the value into headers only; send it in a header, or ask for it with no hosts")
	case !swapped:
		return nil
	case req.URL.Scheme != "https" && !rules.Loopback(use.Host) && (port == "" || port == "443"):
		return l.refuse(use, "the request is in plain HTTP; use HTTPS, or name the host with its port")
	case req.Method == http.MethodTrace:
		return l.refuse(use, "a TRACE only echoes it")
	}
	return l.record(use, "")
}

func swapHeaders(header http.Header, pairs []standin.Pair) (swapped []standin.Pair) {
	for _, values := range header {
		for i := range values {
			var more []standin.Pair
			values[i], more = swap(values[i], pairs)
			swapped = append(swapped, more...)
		}
	}
	return swapped
}

// swap returns a header's value with real values in it, and what it has swapped. It looks into a name and a password
// that are in base64.
func swap(value string, pairs []standin.Pair) (_ string, swapped []standin.Pair) {
	if login, isBasic := proxy.DecodeBasic(value); isBasic {
		if login, swapped = swap(login, pairs); len(swapped) > 0 {
			scheme, madeUp, _ := strings.Cut(value, " ")
			encoded := base64.StdEncoding.EncodeToString([]byte(login))
			return scheme + " " + encoded, append(swapped, standin.Pair{MadeUp: madeUp, Real: encoded})
		}
	}
	for _, pair := range pairs {
		if strings.Contains(value, pair.MadeUp) {
			value, swapped = strings.ReplaceAll(value, pair.MadeUp, pair.Real), append(swapped, pair)
		}
	}
	return value, swapped
}
