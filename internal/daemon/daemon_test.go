package daemon

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDaemon opens a daemon in an empty home. It does not listen.
func newDaemon(t *testing.T) *Daemon {
	home := map[string]string{"HOME": t.TempDir()}
	paths, err := config.FindPaths(func(name string) string { return home[name] })
	must(t, errors.Join(err, paths.Create()))
	d, err := open(t.Context(), paths)
	must(t, err)
	t.Cleanup(func() {
		d.stop()
		d.finishWork()
		must(t, d.close())
	})
	return d
}

// as is the context of a request from a peer, with pairs of metadata.
func as(t *testing.T, who peer, pairs ...string) context.Context {
	return metadata.NewIncomingContext(grpcpeer.NewContext(t.Context(), &grpcpeer.Peer{AuthInfo: who}), metadata.Pairs(pairs...))
}

func TestWhatEachPeerMayCall(t *testing.T) {
	d, server := newDaemon(t), grpc.NewServer()
	d.register(server)
	admitted := func(ctx context.Context) (names []string, refused int) {
		for service, info := range server.GetServiceInfo() {
			for _, method := range info.Methods {
				if d.admit(ctx, "/"+service+"/"+method.Name) == nil {
					names = append(names, method.Name)
				} else {
					refused++
				}
			}
		}
		slices.Sort(names)
		return names, refused
	}
	for name, ctx := range map[string]context.Context{"a tool call": as(t, toolCall), "an unknown peer": t.Context()} {
		if got, _ := admitted(ctx); !slices.Equal(got, []string{"Ping", "Status"}) {
			t.Errorf("%s may call %v", name, got)
		}
	}
	byPhone, _ := admitted(as(t, phone))
	for _, local := range []string{"Run", "Choose", "Reload", "Stop", "Login", "SignIn", "TypePassword"} {
		if slices.Contains(byPhone, local) {
			t.Errorf("a phone may call %s", local)
		}
	}
	if _, refused := admitted(as(t, user)); refused > 0 {
		t.Errorf("the user is refused %d methods", refused)
	}
}

func TestOnlyAnIdleDaemonMakesWayAndOnlyForTheUser(t *testing.T) {
	const method = efrv1.DaemonService_Status_FullMethodName
	d := newDaemon(t)
	must(t, d.admit(as(t, toolCall, efrv1.VersionKey, "other"), method))
	done, err := d.busy()
	must(t, err)
	must(t, d.admit(as(t, user, efrv1.VersionKey, "other"), method))
	done()
	if err := d.admit(as(t, user, efrv1.VersionKey, "other"), method); !errors.Is(err, errStopping) {
		t.Errorf("an idle daemon answers another version with %v", err)
	}
	if _, err := d.busy(); !errors.Is(err, errStopping) {
		t.Errorf("a daemon that is stopping answers new work with %v", err)
	}
}

func TestAClientWithAnotherConfigIsRefused(t *testing.T) {
	d, elsewhere := newDaemon(t), t.TempDir()
	link := filepath.Join(elsewhere, "link")
	must(t, errors.Join(os.Symlink(d.paths.Config, link), os.WriteFile(d.paths.ConfigFile(), nil, 0o600)))
	must(t, os.WriteFile(filepath.Join(elsewhere, "config.toml"), nil, 0o600))
	must(t, d.checkConfig(link))
	if err := d.checkConfig(elsewhere); status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), elsewhere) {
		t.Errorf("another config gives %v", err)
	}
	must(t, os.Remove(d.paths.ConfigFile()))
	if err := d.checkConfig(elsewhere); !errors.Is(err, errStopping) {
		t.Errorf("a daemon with no config answers %v", err)
	}
}

func TestASocketRemovesOnlyItsOwnFile(t *testing.T) {
	paths := config.Paths{Run: filepath.Join(t.TempDir(), strings.Repeat("long", 40))} // longer than an address may be
	first, err := listen(paths)
	must(t, err)
	defer first.Close()
	second, err := listen(paths)
	must(t, err)
	defer second.Close()
	must(t, first.remove())
	if first.reachable() || !second.reachable() {
		t.Errorf("reachable: the first %v, the second %v", first.reachable(), second.reachable())
	}
	if info, err := os.Stat(paths.Socket()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
}

func TestRequestsThatMeanNothingAreRefused(t *testing.T) {
	turns := turnService{Daemon: newDaemon(t)}
	for _, answer := range []efrv1.Answer{efrv1.Answer_ANSWER_UNSPECIFIED, efrv1.Answer_ANSWER_DEFER, 99} {
		if _, err := turns.Answer(as(t, user), &efrv1.AnswerRequest{QuestionId: "q", Answer: answer}); status.Code(err) != codes.InvalidArgument {
			t.Errorf("the answer %v gives %v", answer, err)
		}
	}
	if _, err := turns.Steer(as(t, user), &efrv1.SteerRequest{Text: " \n"}); status.Code(err) != codes.InvalidArgument {
		t.Errorf("an empty steer gives %v", err)
	}
	if _, err := turns.TypePassword(as(t, user), &efrv1.TypePasswordRequest{CallId: "c"}); status.Code(err) != codes.NotFound {
		t.Errorf("a password for no call gives %v", err)
	}
}
