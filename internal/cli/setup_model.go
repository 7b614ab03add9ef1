package cli

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/tty"
	"github.com/efr-dev/efr/internal/config"
)

const (
	// serverName is what another server is called in the config, unless the user names it.
	serverName = "local"
	ollama     = "ollama"
)

func (s *setup) setUpModel(ctx context.Context) error {
	status, err := s.daemonStatus(ctx)
	if err != nil {
		return err
	}
	named := s.provider != "" || s.baseURL != "" || s.model != "" || s.keyFromStdin
	if !named && !s.yes {
		if named, err = s.askForProvider(ctx, status); err != nil {
			return err
		}
	}
	if named {
		if err := s.useProvider(ctx, status.GetProvider()); err != nil {
			return err
		}
		if status, err = s.daemonStatus(ctx); err != nil {
			return err
		}
	}
	switch problem := status.GetModelError(); {
	case problem == "":
		s.done("prompts go to %s; efr models check tries it", currentModel(status))
	case named && s.yes:
		return errors.New(problem)
	default:
		s.printf("No model is set up.\n")
	}
	return nil
}

func currentModel(status *efrv1.StatusResponse) string {
	return status.GetChoices().GetSettings().GetModel() + " at " + status.GetProvider()
}

// askForProvider reports whether the user has chosen a provider to set up.
func (s *setup) askForProvider(ctx context.Context, status *efrv1.StatusResponse) (chosen bool, err error) {
	const (
		server       = "another server (llama.cpp, vLLM, LM Studio, a gateway)"
		subscription = "I have only a Claude or ChatGPT subscription"
	)
	items := slices.Concat(config.BuiltinProviders, []string{server, subscription, "none for now"})
	if status.GetModelError() == "" {
		items = slices.Insert(items[:len(items)-1], 0, "keep "+currentModel(status))
	}
	index, err := s.pick(ctx, "Provider", items)
	switch item := items[index]; {
	case err != nil:
		return false, err
	case item == server:
		s.baseURL, err = s.askForAddress(ctx)
		return s.baseURL != "", err
	case item == subscription:
		s.say("A subscription works only in its maker's own agent. That agent gets efr's sandbox and undo when you start it " +
			"in a project with one of these:")
		s.printf("  efr wrap -- claude\n  efr wrap -- codex\n")
	case slices.Contains(config.BuiltinProviders, item):
		s.provider = item
	}
	return s.provider != "", nil
}

// askForAddress returns "" if the user gives none.
func (s *setup) askForAddress(ctx context.Context) (string, error) {
	for {
		address, err := s.readLine(ctx, "Its address, such as http://127.0.0.1:8080/v1: ", true)
		if err != nil || address == "" {
			return "", err
		}
		if u, err := url.Parse(address); err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") {
			return address, nil
		}
		s.warnf("an address starts with http:// or https://; Enter alone skips it")
	}
}

func (*setup) readLine(ctx context.Context, prompt string, echo bool) (string, error) {
	terminal, err := tty.Open()
	if err != nil {
		return "", err
	}
	defer terminal.Close()
	line, err := terminal.ReadLine(ctx, prompt, echo)
	return strings.TrimSpace(line), err
}

// useProvider writes the chosen provider to the config, and then settles its key and its model.
func (s *setup) useProvider(ctx context.Context, current string) error {
	var settings [][2]string
	if s.baseURL != "" {
		s.provider = cmp.Or(s.provider, serverName)
		if !slices.Contains(config.BuiltinProviders, s.provider) {
			settings = append(settings, [2]string{"providers." + s.provider + ".api", s.api})
		}
		settings = append(settings, [2]string{"providers." + s.provider + ".base_url", s.baseURL})
	}
	if s.provider != "" {
		settings = append(settings, [2]string{"model.provider", s.provider})
	}
	// Another provider would not know the old model's name.
	if s.model != "" || (s.provider != "" && s.provider != current) {
		settings = append(settings, [2]string{"model.name", s.model})
	}
	question := "Send your prompts to " + cmp.Or(s.baseURL, s.provider, current)
	if s.model != "" {
		question += ", for the model " + s.model
	}
	if set, err := s.configure(ctx, question+"?", settings...); !set {
		return err
	}

	models, err := dial(s.app, efrv1.NewModelServiceClient)
	if err != nil {
		return err
	}
	if err := s.settleKey(ctx, models); err != nil {
		return err
	}
	if hasDefault := s.baseURL == "" && s.provider != ollama; s.model != "" || hasDefault {
		return nil
	}
	return s.chooseModel(ctx, models)
}

// settleKey asks for a key only if the provider does not answer without a new one.
func (s *setup) settleKey(ctx context.Context, models efrv1.ModelServiceClient) error {
	if s.keyFromStdin {
		key, err := readKey(ctx, "Key: ")
		if err != nil {
			return err
		}
		return s.storeKey(ctx, models, key)
	}
	if s.yes || s.provider == ollama {
		return nil
	}
	// Some hosted providers list their models to anyone.
	status, err := s.daemonStatus(ctx)
	if err != nil {
		return err
	}
	lacksKey := s.baseURL == "" && status.GetModelError() != ""
	if _, err := models.ListModels(ctx, &efrv1.ListModelsRequest{Caller: s.caller(), Provider: s.provider}); err == nil && !lacksKey {
		return nil
	} else if err != nil && !lacksKey {
		s.warnf("%s", message(err))
	}
	for {
		key, err := s.readLine(ctx, "Its key, which is not shown (Enter alone skips it): ", false)
		if err != nil || key == "" {
			return err
		}
		if err = s.storeKey(ctx, models, []byte(key)); err == nil {
			return nil
		}
		s.warnf("%s", message(err))
	}
}

func (s *setup) storeKey(ctx context.Context, models efrv1.ModelServiceClient, key []byte) error {
	stored, err := models.Login(ctx, &efrv1.LoginRequest{Caller: s.caller(), Provider: s.provider, Key: key})
	if err != nil {
		return err
	}
	s.done("stored the key in efr's secrets")
	for _, note := range stored.GetNotes() {
		s.warnf("%s", note)
	}
	return nil
}

// chooseModel names one of the models of a server that has no default.
func (s *setup) chooseModel(ctx context.Context, models efrv1.ModelServiceClient) error {
	list, err := models.ListModels(ctx, &efrv1.ListModelsRequest{Caller: s.caller(), Provider: s.provider})
	if err != nil {
		s.warnf("%s", message(err))
	}
	var name string
	switch names := list.GetNames(); {
	case len(names) == 1:
		name, err = names[0], nil
	case s.yes:
		return nil // it is named as missing, unless the config has one
	case len(names) == 0:
		name, err = s.readLine(ctx, "The model's name (Enter alone skips it): ", true)
	default:
		var index int
		index, err = s.pick(ctx, "Model", names)
		name = names[index]
	}
	if err == nil && name != "" {
		_, err = s.configure(ctx, "Use the model "+name+"?", [2]string{"model.name", name})
	}
	return err
}
