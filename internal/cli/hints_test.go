package cli

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/efr-dev/efr/internal/config"
)

func TestAHintOfTheFirstFormatIsKnown(t *testing.T) {
	paths := config.Paths{State: t.TempDir()}
	file, twoDaysAgo := filepath.Join(paths.State, "hints/1/929260ad9b9ea9fe0f3553dd964f4ff3"), time.Now().Add(-48*time.Hour)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600), os.Chtimes(file, twoDaysAgo, twoDaysAgo)); err != nil {
		t.Fatal(err)
	}
	auto := hintOf(paths, "auto")
	if auto.due(72*time.Hour) || !auto.due(24*time.Hour) || !hintOf(paths, "another").due(72*time.Hour) {
		t.Error("a hint is due once its file is old enough, or missing")
	}
	auto.given()
	if auto.due(24 * time.Hour) {
		t.Error("a hint that was just given is due")
	}
}
