package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/model"
	"github.com/efr-dev/efr/internal/model/provider"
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
	setup, err := s.setup()
	if err != nil {
		return providerView{}, err
	}
	from := callerOf(req.GetCaller())
	terminal, err := s.log.Terminal(from.terminal)
	if err != nil {
		return providerView{}, err
	}
	v := providerView{Setup: s.models(setup.Config, from.env), chosen: terminal.Model}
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
