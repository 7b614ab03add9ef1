package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/efr-dev/efr/e2e/rig"
)

// screenshotsVar names a folder that keeps the page's screenshots, for a person to look at.
const screenshotsVar = "EFR_SCREENSHOTS"

// browser is Chromium at a phone's size.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, home *rig.Home, more ...chromedp.ExecAllocatorOption) *browser {
	rig.NeedProgram(t, "chromium")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.DisableGPU,
		chromedp.UserDataDir(home.Path("browser")), chromedp.Env("HOME="+home.Dir), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE "+rig.OwnAddress))
	ctx, stop := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(stop)
	ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) })
	b := &browser{t, ctx}
	b.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateScale(1.5)))
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	rig.Must(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns an expression's value as a string.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("(async () => String(%s))()", expression), chromedp.EvalAwaitPromise))
	rig.Must(b.t, err)
	return value
}

// text is what the page shows.
func (b *browser) text() string { return b.eval("document.body.innerText") }

func (b *browser) waitFor(text string) {
	b.t.Helper()
	shown := ""
	defer func() {
		if !strings.Contains(shown, text) {
			b.t.Logf("the page shows:\n%s", shown)
		}
	}()
	rig.Eventually(b.t, fmt.Sprintf("%q on the page", text), func() bool {
		shown = b.text()
		return strings.Contains(shown, text)
	})
}

func (b *browser) tap(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.checkVisibility()", selector+":not(:disabled)"))
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *browser) say(text string) {
	b.t.Helper()
	b.tap("#text")
	b.do(chromedp.KeyEvent(text))
	b.tap("#send")
}

// look checks that the page fits the screen, and takes its screenshots if they are wanted.
func (b *browser) look(name string) {
	b.t.Helper()
	if b.eval("[document.documentElement, ...document.querySelectorAll('main')].some(e => e.scrollWidth > 390)") == "true" {
		b.t.Errorf("%s is wider than the screen", name)
	}
	dir := os.Getenv(screenshotsVar)
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		rig.Must(b.t, err)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		rig.Must(b.t, err)
		rig.Must(b.t, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), picture, 0o644))
	}
}

func (b *browser) clearText() {
	b.eval("(text.value = '', text.dispatchEvent(new Event('input')))")
}

// until waits for an expression to be true.
func (b *browser) until(expression string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page:\n%s", b.eval("document.body.innerText"))
		}
	}()
	rig.Eventually(b.t, expression, func() bool { return b.eval(expression) == "true" })
}
