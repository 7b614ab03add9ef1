package conversation

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/approval"
	"github.com/efr-dev/efr/internal/config"
	"github.com/efr-dev/efr/internal/gate"
	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
	"github.com/efr-dev/efr/internal/sandbox"
	"github.com/efr-dev/efr/internal/store"
)

// Choices is what the next prompt of a terminal gets: its own choice, else the config's, else the default.
func (m *Manager) Choices(cfg *config.Config, terminal store.Terminal, env []string) *efrv1.Choices {
	source := func(chosen, configured bool) efrv1.Source {
		switch {
		case chosen:
			return efrv1.Source_SOURCE_TERMINAL
		case configured:
			return efrv1.Source_SOURCE_CONFIG
		}
		return efrv1.Source_SOURCE_DEFAULT
	}
	settings := overlay(configured(cfg), chosenBy(terminal))
	if settings.Model == "" {
		endpoint, _ := m.Models(cfg, env).Resolve("", "") // with no model set up, there is no name to show
		settings.Model = endpoint.Name
	}
	return &efrv1.Choices{
		Settings:      settings,
		ModeSource:    source(terminal.Mode != 0, cfg.Permissions.ModeSet),
		ProfileSource: source(terminal.Profile != 0, cfg.Permissions.ProfileSet),
		ModelSource:   source(terminal.Model != "", cfg.Model.Name != ""),
		EffortSource:  source(terminal.Effort != "", cfg.Model.Effort != ""),
	}
}

func configured(cfg *config.Config) *efrv1.Settings {
	return &efrv1.Settings{
		Mode: approval.APIMode(cfg.Permissions.Mode), Profile: approval.APIProfile(cfg.Permissions.Profile),
		Model: cfg.Model.Name, Effort: cfg.Model.Effort,
	}
}

func chosenBy(terminal store.Terminal) *efrv1.Settings {
	return &efrv1.Settings{Mode: terminal.Mode, Profile: terminal.Profile, Model: terminal.Model, Effort: terminal.Effort}
}

// overlay returns the settings below with each choice of those above in its place.
func overlay(below, above *efrv1.Settings) *efrv1.Settings {
	return &efrv1.Settings{
		Mode: cmp.Or(above.GetMode(), below.GetMode()), Profile: cmp.Or(above.GetProfile(), below.GetProfile()),
		Model: cmp.Or(above.GetModel(), below.GetModel()), Effort: cmp.Or(above.GetEffort(), below.GetEffort()),
		MaxCost: cmp.Or(above.GetMaxCost(), below.GetMaxCost()),
	}
}

// checkChoices refuses a value that no turn could run with.
func checkChoices(chosen *efrv1.Settings) error {
	if (chosen.GetMode() != 0 && efrv1.Name(chosen.Mode) == "") || (chosen.GetProfile() != 0 && efrv1.Name(chosen.Profile) == "") {
		return status.Error(codes.InvalidArgument, "this efrd does not know that mode or profile")
	}
	if strings.ContainsFunc(chosen.GetModel(), func(r rune) bool { return r <= ' ' }) {
		return status.Errorf(codes.InvalidArgument, "%q is no model's name; efr models lists them", chosen.Model)
	}
	if effort := chosen.GetEffort(); effort != "" && !slices.Contains(efforts, effort) {
		return status.Errorf(codes.InvalidArgument, "unknown effort %q; choices: %s", effort, strings.Join(efforts, ", "))
	}
	return nil
}

// efforts are the values that any of the providers takes.
var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// errFullOff is why full mode cannot run when the user has not switched it on.
var errFullOff = errors.New("permissions.allow_full is false")

// fullModeProblem says why full mode cannot run, or is nil.
func fullModeProblem(cfg *config.Config) error {
	switch {
	case !cfg.Permissions.AllowFull:
		return errFullOff
	case os.Geteuid() == 0:
		return errors.New("efrd runs as root")
	case !cfg.Snapshot.Enabled:
		return errors.New("snapshot.enabled is false")
	case !cfg.Undo.Enabled:
		return errors.New("undo.enabled is false")
	case !strings.HasPrefix(filepath.Base(cfg.Shell.Program), "zsh"):
		return errors.New("the hidden shell is no zsh")
	}
	return nil
}

// FullModeState says whether full mode can run, as efr status words it.
func FullModeState(cfg *config.Config) string {
	switch problem := fullModeProblem(cfg); {
	case problem == nil:
		return "allowed"
	case errors.Is(problem, errFullOff):
		return fmt.Sprintf("off (%v)", problem)
	default:
		return fmt.Sprintf("refused (%v)", problem)
	}
}

// refuseFull is the error for a user who names full mode where it cannot run, or nil.
func refuseFull(cfg *config.Config, named efrv1.Mode) error {
	problem := fullModeProblem(cfg)
	switch {
	case named != efrv1.Mode_MODE_FULL || problem == nil:
		return nil
	case errors.Is(problem, errFullOff):
		return precondition(fmt.Errorf("full mode cannot run: %w; allow it with efr config set permissions.allow_full true", problem))
	}
	return precondition(fmt.Errorf("full mode cannot run: %w", problem))
}

// grantMode gathers what a turn's mode depends on, and returns the mode that the rules give it.
func (m *Manager) grantMode(cfg *config.Config, started *efrv1.TurnStarted, wanted efrv1.Mode) (efrv1.Mode, []string) {
	c := rules.Conditions{Origin: gate.OriginOf(started), Project: started.Project, Home: safepath.Resolve(m.gate.Paths.Home)}
	if problem := fullModeProblem(cfg); problem != nil {
		c.NoFull = problem.Error()
	}
	// Only auto, and a full that may be lowered to it, is worth a trial of the sandbox.
	if mayBeAuto := wanted == efrv1.Mode_MODE_AUTO || c.Origin == rules.OfJob; mayBeAuto {
		err := m.gate.Sandbox.Available(cfg.Sandbox.MinLandlockABI)
		if unavailable, ok := errors.AsType[*sandbox.Unavailable](err); ok {
			c.NoSandbox = unavailable.Short
		} else if err != nil {
			c.NoSandbox = err.Error()
		}
	}
	mode, notes := rules.Ceiling(approval.ModeOf(wanted), c)
	return approval.APIMode(mode), notes
}

// Choose sets or clears choices of a terminal, and returns them all.
func (m *Manager) Choose(req *efrv1.ChooseRequest) (*efrv1.ChooseResponse, error) {
	setup, err := m.Setup()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkChoices(req.Set), refuseFull(setup.Config, req.Set.GetMode())); err != nil {
		return nil, err
	}
	from := CallerOf(req.Caller)
	terminal, err := m.gate.Log.Terminal(from.Terminal)
	if err == nil && changed(terminal, req) != terminal {
		terminal, err = m.gate.Log.ChangeTerminal(from.Terminal, func(t *store.Terminal) { *t = changed(*t, req) })
	}
	if err != nil {
		return nil, err
	}
	out := &efrv1.ChooseResponse{Choices: m.Choices(setup.Config, terminal, from.Env)}
	if out.Choices.Settings.Mode == efrv1.Mode_MODE_AUTO {
		if err := m.gate.Sandbox.Available(setup.Config.Sandbox.MinLandlockABI); err != nil {
			out.SandboxError = err.Error()
		}
	}
	return out, nil
}

func changed(terminal store.Terminal, req *efrv1.ChooseRequest) store.Terminal {
	for _, setting := range req.Clear {
		switch setting {
		case efrv1.Setting_SETTING_MODE:
			terminal.Mode = 0
		case efrv1.Setting_SETTING_PROFILE:
			terminal.Profile = 0
		case efrv1.Setting_SETTING_MODEL:
			terminal.Model = ""
		case efrv1.Setting_SETTING_EFFORT:
			terminal.Effort = ""
		default:
		}
	}
	chosen := overlay(chosenBy(terminal), req.Set)
	terminal.Mode, terminal.Profile, terminal.Model, terminal.Effort = chosen.Mode, chosen.Profile, chosen.Model, chosen.Effort
	return terminal
}
