// Package remote serves the phone page, as one more client of efrd's API.
//
//	server := remote.New(conn, paths)
//	server.Apply(cfg.Remote)
//
// It answers who may call: a paired device, from the page's own origin. What a phone may do is the
// daemon's to say, which knows the connection as a phone's.
package remote

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skip2/go-qrcode"
	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/rules"
)

// requestTimeout is how long a client may take to send a request, or to take a piece of the answer.
const requestTimeout = 30 * time.Second

var errOff = errors.New("the phone page is off; turn it on with: efr config set remote.listen 127.0.0.1:7443")

// Server is the phone page and its devices. Devices can be managed while no page is served.
type Server struct {
	paths   config.Paths
	devices *devices
	api     *api

	mu       sync.Mutex
	settings config.Remote
	// Either site or problem is set.
	site    *site
	problem error
}

// site is the page as it is served now.
type site struct {
	web      *http.Server
	listener net.Listener
	// url is where a phone finds it, and hosts are the other Host headers that it answers to.
	url         *url.URL
	hosts       []string
	fingerprint string
}

// New returns a server that serves nothing until [Server.Apply].
func New(daemon grpc.ClientConnInterface, paths config.Paths) *Server {
	devices := newDevices(filepath.Join(paths.Secrets(), "phones.json"))
	return &Server{
		paths: paths, devices: devices, problem: errOff,
		api: &api{
			turns: efrv1.NewTurnServiceClient(daemon), undo: efrv1.NewUndoServiceClient(daemon), approvals: efrv1.NewApprovalServiceClient(daemon),
			paths: paths, devices: devices, guesses: newGuesses(),
		},
	}
}

// Apply starts, moves or stops the page to match the config. It may be called while a request of the
// page waits for the daemon. A failure shows in [Server.Status], and the next call tries again.
func (s *Server) Apply(settings config.Remote) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(settings)
}

func (s *Server) apply(settings config.Remote) {
	if s.site != nil {
		if settings == s.settings {
			return
		}
		// The listener too, as Serve may not have taken it yet and its port may be needed at once.
		_, _ = s.site.web.Close(), s.site.listener.Close()
	}
	s.settings, s.site, s.problem = settings, nil, errOff
	if settings.Listen != "" {
		s.site, s.problem = s.serve(settings)
	}
}

// Close stops the page and cuts its connections.
func (s *Server) Close() { s.Apply(config.Remote{}) }

// Status returns the page's address, why it is not served, or "" when it is off.
func (s *Server) Status() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.site != nil:
		return s.site.url.String()
	case errors.Is(s.problem, errOff):
		return ""
	}
	return "not served: " + s.problem.Error()
}

// Invitation is a link that pairs one device.
type Invitation struct {
	Link    string
	Expires time.Time
	QRCode  string
	// Fingerprint is set when efr made the certificate, which a browser then warns of.
	Fingerprint string
	// Local says that only this machine can open the link.
	Local bool
}

// Pair makes an invitation for a device, whose name may be empty.
func (s *Server) Pair(name string) (Invitation, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(s.settings)
	if s.site == nil {
		return Invitation{}, s.problem
	}
	code, expires, err := s.devices.invite(name)
	if err != nil {
		return Invitation{}, err
	}
	// A browser never sends a fragment, so no proxy logs the code and no link preview uses it up.
	link := s.site.url.String() + "#pair=" + code
	qr, err := qrcode.New(link, qrcode.Low)
	if err != nil {
		return Invitation{}, fmt.Errorf("remote.url: %w", err)
	}
	return Invitation{link, expires, qr.ToSmallString(false), s.site.fingerprint, rules.Loopback(s.site.url.Host)}, nil
}

func (s *Server) serve(settings config.Remote) (*site, error) {
	listener, err := net.Listen("tcp", settings.Listen) //nolint:noctx // it lasts until Close
	if err != nil {
		return nil, fmt.Errorf("remote.listen: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	secure := needsTLS(settings, bound.Addr())
	site, err := describeSite(settings, bound, secure)
	if err == nil && secure {
		var config *tls.Config
		config, site.fingerprint, err = tlsConfig(settings, s.paths, site.url.Hostname())
		listener = tls.NewListener(listener, config)
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	site.listener = listener
	site.web = &http.Server{
		Handler:        site.guard(s.api.routes()),
		ReadTimeout:    requestTimeout,
		MaxHeaderBytes: 16 << 10,
		// Failed handshakes are anyone's to cause, and must not fill the log.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go func() { _ = site.web.Serve(listener) }()
	return site, nil
}

// needsTLS goes by the address that was really bound, whatever name the config gave.
func needsTLS(settings config.Remote, bound netip.Addr) bool {
	return !bound.IsLoopback() || settings.CertFile != "" || settings.KeyFile != ""
}

func describeSite(settings config.Remote, bound netip.AddrPort, secure bool) (*site, error) {
	host, _, _ := net.SplitHostPort(settings.Listen)
	if bound.Addr().Unmap().IsUnspecified() {
		host = machineAddress()
	}
	port := strconv.Itoa(int(bound.Port()))
	own := &url.URL{Scheme: "http", Host: net.JoinHostPort(strings.ToLower(host), port)}
	if secure {
		own.Scheme = "https"
	}
	public, err := url.Parse(cmp.Or(settings.URL, own.String()))
	if err != nil {
		return nil, fmt.Errorf("remote.url: %w", err)
	}
	if public.Scheme != "https" && (secure || (settings.URL != "" && !rules.Loopback(public.Host))) {
		return nil, fmt.Errorf("remote.url is %s, but off loopback the page needs TLS; start it with https://", public)
	}
	public.Path, public.RawQuery, public.Fragment = strings.TrimSuffix(public.Path, "/")+"/", "", ""
	return &site{url: public, hosts: []string{own.Host, "localhost:" + port}}, nil
}

// machineAddress guesses where a phone on the same network finds this machine; remote.url overrides it.
func machineAddress() string {
	addrs, _ := net.InterfaceAddrs()
	for _, addr := range addrs {
		if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return "localhost"
}
