package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/efr-dev/efr/e2e/rig"
	"github.com/efr-dev/efr/internal/model/modeltest"
)

func TestAPhoneOnTheNetworkScansTheCodeAndGetsTLS(t *testing.T) {
	rig.NeedProgram(t, "zbarimg")
	if !rig.Offline(t) {
		return
	}
	const address = rig.OwnAddress + ":7443"
	home, server, app := withModel(t, "")
	server.Add(modeltest.Say("It is a shop."), modeltest.Say("Said over TLS."))
	home.MustEfr(app, "send", "what is this project?")
	home.MustEfr("", "config", "set", "remote.listen", address)
	shown := home.MustEfr("", "phone", "pair")
	link := scan(t, home, shown)
	if printed := regexp.MustCompile(`https://\S+`).FindString(shown); link != printed || !strings.HasPrefix(link, "https://"+address+"/") {
		t.Fatalf("the code holds %q, and the link is %q", link, printed)
	}

	// As the user does, the test trusts the certificate only by the fingerprint that efr has printed.
	conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
	rig.Must(t, err)
	certificate := conn.ConnectionState().PeerCertificates[0]
	rig.Must(t, conn.Close())
	rig.Must(t, certificate.VerifyHostname(rig.OwnAddress))
	digits := strings.NewReplacer(":", "", " ", "").Replace(strings.ToLower(shown))
	if !strings.Contains(digits, fmt.Sprintf("%x", sha256.Sum256(certificate.Raw))) {
		t.Fatalf("the certificate is not the one of:\n%s", shown)
	}
	if plain, err := http.Get("http://" + address); err == nil {
		defer plain.Body.Close()
		if plain.StatusCode == http.StatusOK {
			t.Error("the page is served without TLS")
		}
	}

	key := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	phone := newBrowser(t, home, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])))
	phone.do(chromedp.Navigate(link))
	phone.tap(".row")
	phone.waitFor("It is a shop.")
	phone.say("go on")
	phone.waitFor("Said over TLS.")
}

// scan reads the QR code in a terminal's text, as a camera sees it on a dark screen.
func scan(t *testing.T, home *rig.Home, text string) string {
	const dot = 6
	rows := regexp.MustCompile(`(?m)^[█▀▄ ]+$`).FindAllString(text, -1)
	picture := image.NewGray(image.Rect(0, 0, len([]rune(rows[0]))*dot, len(rows)*2*dot))
	for y := range picture.Rect.Dy() {
		row, lit := []rune(rows[y/dot/2]), []string{"█▀", "█▄"}[y/dot%2]
		for x := range picture.Rect.Dx() {
			if strings.ContainsRune(lit, row[x/dot]) {
				picture.Set(x, y, color.White)
			}
		}
	}
	file, err := os.Create(home.Path("code.png"))
	rig.Must(t, err)
	defer file.Close()
	rig.Must(t, png.Encode(file, picture))
	return strings.TrimSpace(home.Sh("", "zbarimg --quiet --raw --nodbus code.png"))
}
