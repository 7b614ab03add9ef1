package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/agent"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/conversation"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/model/provider"
	"github.com/efr-dev/efr/internal/rules"
)

type modelService struct {
	efrv1.UnimplementedModelServiceServer
	*Daemon
}

// providerRequest is a request about the provider that it names, or else about the caller's own.
type providerRequest interface {
	GetCaller() *efrv1.Caller
	GetProvider() string
}

// providerView is a provider as one terminal sees it.
type providerView struct {
	model.Setup
	// server has no key yet.
	server model.Server
	// chosen is the terminal's choice of a model, if it has one.
	chosen string
}

func (s modelService) view(req providerRequest) (providerView, error) {
	setup, err := s.conversations.Setup()
	if err != nil {
		return providerView{}, err
	}
	from := conversation.CallerOf(req.GetCaller())
	terminal, err := s.log.Terminal(from.Terminal)
	if err != nil {
		return providerView{}, err
	}
	v := providerView{Setup: s.conversations.Models(setup.Config, from.Env), chosen: terminal.Model}
	own, _ := v.Choose("", v.chosen)
	name := cmp.Or(req.GetProvider(), own)
	if name == "" {
		return v, status.Errorf(codes.FailedPrecondition, "no provider is set up, so name one of %s, as in efr login openai",
			strings.Join(model.Providers(setup.Config), ", "))
	}
	if v.server, err = v.Address(name); err != nil {
		return v, precondition(err)
	}
	return v, nil
}

func (s modelService) ListModels(ctx context.Context, req *efrv1.ListModelsRequest) (*efrv1.ListModelsResponse, error) {
	v, err := s.view(req)
	if err != nil {
		return nil, err
	}
	server, err := v.Server(v.server.Provider)
	if err != nil {
		return nil, precondition(err)
	}
	out := &efrv1.ListModelsResponse{Provider: server.Provider}
	if out.Names, err = provider.List(ctx, server); err != nil {
		return nil, precondition(err)
	}
	if own, name := v.Choose("", v.chosen); own == server.Provider {
		out.Current = name
	}
	return out, nil
}

func (s modelService) DescribeProvider(_ context.Context, req *efrv1.DescribeProviderRequest) (*efrv1.DescribeProviderResponse, error) {
	v, err := s.view(req)
	if err != nil {
		return nil, err
	}
	return &efrv1.DescribeProviderResponse{Provider: v.server.Provider, BaseUrl: v.server.BaseURL.Redacted()}, nil
}

func (s modelService) Login(ctx context.Context, req *efrv1.LoginRequest) (*efrv1.LoginResponse, error) {
	v, err := s.view(req)
	if err != nil {
		return nil, err
	}
	server, err := v.server.WithKey(string(req.Key), model.FromLogin)
	if err != nil {
		return nil, precondition(err)
	}
	out := &efrv1.LoginResponse{}
	if !req.Unchecked {
		switch _, err := provider.List(ctx, server); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, provider.ErrBadKey):
			return nil, precondition(fmt.Errorf("%s does not accept this key, so it was not stored; copy it again, or add --no-check", server.Provider))
		case err != nil:
			out.Notes = append(out.Notes, "the key could not be tried: "+err.Error())
		}
	}
	if err := model.SaveKey(s.paths, server); err != nil {
		return nil, precondition(err)
	}
	if used, _ := v.Server(server.Provider); used.Key != server.Key {
		out.Notes = append(out.Notes, server.KeyVariable+" is set in this terminal, and wins over the stored key")
	}
	if own, _ := v.Choose("", v.chosen); own != server.Provider {
		out.Notes = append(out.Notes, "prompts do not go there yet; to switch, run efr config set model.provider "+server.Provider)
	}
	return out, nil
}

func (s modelService) Logout(_ context.Context, req *efrv1.LogoutRequest) (*efrv1.LogoutResponse, error) {
	v, err := s.view(req)
	if err != nil {
		return nil, err
	}
	if err := model.RemoveKey(s.paths, v.server.Provider); err != nil {
		return nil, precondition(err)
	}
	return &efrv1.LogoutResponse{}, nil
}

func (s modelService) CheckModel(req *efrv1.CheckModelRequest, stream grpc.ServerStreamingServer[efrv1.CheckStep]) (err error) {
	setup, err := s.conversations.Setup()
	if err != nil {
		return err
	}
	from := conversation.CallerOf(req.Caller)
	terminal, err := s.log.Terminal(from.Terminal)
	if err != nil {
		return err
	}
	models := s.conversations.Models(setup.Config, from.Env)
	if req.Provider != "" {
		terminal.Model = ""
	}
	endpoint, err := models.Resolve(req.Provider, cmp.Or(req.Settings.GetModel(), terminal.Model))
	if err != nil {
		return precondition(err)
	}
	ctx, effort := stream.Context(), cmp.Or(req.Settings.GetEffort(), terminal.Effort, setup.Config.Model.Effort)
	report := func(step agent.Step) {
		err = cmp.Or(err, stream.Send(&efrv1.CheckStep{Name: step.Name, Model: endpoint.Provider + ":" + endpoint.Name, Problem: step.Problem, Note: step.Note}))
	}
	agent.Check(ctx, provider.Open(endpoint), effort, append(conversation.BuiltinTools(), agent.Delegate()), report)
	if !setup.Config.Reviewer.Enabled {
		return err
	}
	step := agent.Step{Name: "a reviewer verdict"}
	var verdict rules.Decision
	var problem error
	if endpoint, problem = approval.ReviewerEndpoint(models, endpoint.Provider, endpoint.Name); problem == nil {
		verdict, problem = approval.TryReviewer(ctx, provider.Open(endpoint), setup.Config)
	}
	if problem != nil {
		step.Problem = problem.Error() + "; in auto, each exit would come to you"
	} else if verdict != rules.Allow {
		step.Note = "it did not allow an exit that the user had asked for, so auto may ask you more than it needs to"
	}
	report(step)
	return err
}

// doubtModel says so if the provider does not list a model. That is no refusal: a list may be incomplete.
func (d *Daemon) doubtModel(ctx context.Context, from *efrv1.Caller, name string) []string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	setup, err := d.conversations.Setup()
	if err != nil {
		return nil
	}
	models := d.conversations.Models(setup.Config, conversation.CallerOf(from).Env)
	own, name := models.Choose("", name)
	server, err := models.Server(own)
	if err != nil {
		return nil
	}
	names, _ := provider.List(ctx, server) // with no list there is no doubt
	// A list may have only the dated or tagged names for which a short one stands.
	if len(names) == 0 || slices.ContainsFunc(names, func(listed string) bool {
		return strings.TrimPrefix(listed, "models/") == name || listed == name+":latest" || strings.HasPrefix(listed, name+"-20")
	}) {
		return nil
	}
	if best, near := config.Nearest(name, names); near {
		return []string{fmt.Sprintf("%s lists no model %q; did you mean %s?", own, name, best)}
	}
	return []string{fmt.Sprintf("%s lists no model %q; efr models shows those that it has", own, name)}
}
