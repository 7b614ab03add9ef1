package remote

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxBody holds any prompt that is typed or pasted on a phone.
const maxBody = 256 << 10

// The page loads nothing from elsewhere and cannot be framed. Trusted Types with no policy make the
// browser refuse to parse any string as markup, so a slip in the script cannot turn text into HTML.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// guard refuses other Host names, which is how a rebound DNS name shows, and other origins.
func (s *site) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(requestTimeout))

		scheme := "http"
		if r.TLS != nil {
			scheme = "https"
		}
		switch origin := r.Header.Get("Origin"); {
		case !s.answersTo(scheme, r):
			refuse(w, http.StatusForbidden, "efr does not answer to this host name; if it is yours, set remote.url")
		case origin != "" && origin != originOf(scheme, r.Host) && origin != originOf(s.url.Scheme, s.url.Host):
			refuse(w, http.StatusForbidden, "the request comes from another site")
		case r.ContentLength > maxBody:
			refuseLarge(w)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

func (s *site) answersTo(scheme string, r *http.Request) bool {
	local := r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()
	return originOf(s.url.Scheme, r.Host) == originOf(s.url.Scheme, s.url.Host) ||
		slices.ContainsFunc(append([]string{local}, s.hosts...), func(host string) bool {
			return originOf(scheme, r.Host) == originOf(scheme, host)
		})
}

// originOf spells an origin as browsers do.
func originOf(scheme, host string) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return (&url.URL{Scheme: scheme, Host: strings.TrimSuffix(strings.ToLower(host), usual)}).String()
}

func refuseLarge(w http.ResponseWriter) {
	refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is larger than %d KiB", maxBody>>10))
}

// paired lets only a paired device through, and only until it is revoked.
//
// The key comes in a header, not a cookie: browsers send a host's cookies to all its ports, also to
// a server that the agent has started.
func (a *api) paired(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session, err := a.devices.admit(keyOf(r))
		if err != nil {
			a.turnAway(w, r, err, "this device is not paired")
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(session, cancel)()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

func keyOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// turnAway counts a wrong key or code as a guess. Other errors are for the machine's owner only.
func (a *api) turnAway(w http.ResponseWriter, r *http.Request, err error, why string) {
	switch {
	case !a.guesses.of(r).Allow():
		refuseGuessing(w)
	case errors.Is(err, errUnknownKey):
		refuse(w, http.StatusUnauthorized, why)
	default:
		slog.Error("cannot check a phone", "error", err)
		refuse(w, http.StatusInternalServerError, "efr cannot use its list of devices; efr phone list says why")
	}
}

func refuseGuessing(w http.ResponseWriter) {
	w.Header().Set("Retry-After", fmt.Sprint(guessEvery.Seconds()))
	refuse(w, http.StatusTooManyRequests, "too many wrong keys; wait a little")
}

const (
	guessBurst = 10
	guessEvery = 6 * time.Second
	// maxGuessers bounds the memory. Any further addresses share one allowance.
	maxGuessers = 1024
)

// guesses limits wrong keys and codes for each address. A right key is never held up by it, or
// anyone behind the same reverse proxy could lock the user out.
type guesses struct {
	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

func newGuesses() *guesses { return &guesses{limiters: map[string]*rate.Limiter{}} }

func (g *guesses) of(r *http.Request) *rate.Limiter {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limiters[address] == nil {
		maps.DeleteFunc(g.limiters, func(_ string, l *rate.Limiter) bool { return l.Tokens() >= guessBurst })
		if len(g.limiters) >= maxGuessers {
			address = ""
		}
	}
	if g.limiters[address] == nil {
		g.limiters[address] = rate.NewLimiter(rate.Every(guessEvery), guessBurst)
	}
	return g.limiters[address]
}
