package trust

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/efr-dev/efr/internal/rules"
)

// Where a call finds its bundle.
const (
	Dir = "/dev/efr-trust"
	// File holds all the user's roots and the authority's.
	File     = Dir + "/bundle.pem"
	nodeFile = Dir + "/node.pem"
	javaFile = Dir + "/java.jks"
)

// Bundle is the user's roots together with the authority's, as files for the sandbox.
type Bundle struct {
	authority *Authority
	dir       string
	Roots     Roots
	// TLS is [Roots.TLS], worked out once.
	TLS func() *tls.Config
}

// Bundle returns the one for some roots. It writes files only when those have changed.
func (a *Authority) Bundle(roots Roots) (*Bundle, error) {
	stamp := roots.Identity()
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.bundles[stamp]; known != nil {
		return known, nil
	}
	b := &Bundle{authority: a, Roots: roots, TLS: sync.OnceValue(roots.TLS)}
	err := a.start()
	if err == nil {
		b.dir = filepath.Join(a.dir, strconv.Itoa(len(a.bundles)))
		err = b.write(a.root.Leaf.Raw)
	}
	if err != nil {
		return nil, fmt.Errorf("write the sandbox's certificates: %w", err)
	}
	a.bundles[stamp] = b
	return b, nil
}

func (b *Bundle) write(own []byte) error {
	all := append(b.Roots.read(func(source) bool { return true }), own)
	forNode := append(b.Roots.read(func(s source) bool { return s.forNode }), own)
	store, err := asJavaStore(all)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.dir, 0o700); err != nil {
		return err
	}
	for name, data := range map[string][]byte{File: asPEM(all), nodeFile: asPEM(forNode), javaFile: store} {
		err = errors.Join(err, os.WriteFile(b.onHost(name), data, 0o600))
	}
	return err
}

func (b *Bundle) onHost(file string) string { return filepath.Join(b.dir, filepath.Base(file)) }

func asPEM(certificates [][]byte) (text []byte) {
	for _, der := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}

// asJavaStore writes the older format, which every JVM reads, and with no password.
func asJavaStore(certificates [][]byte) ([]byte, error) {
	store := keystore.New()
	for i, der := range certificates {
		entry := keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: der}}
		if err := store.SetTrustedCertificateEntry(strconv.Itoa(i), entry); err != nil {
			return nil, err
		}
	}
	var out bytes.Buffer
	err := store.Store(&out, []byte(javaPassword))
	return out.Bytes(), err
}

// Shown maps the paths at which a call is to find the bundle to where it lies. One is the system's own, for
// programs that read no variable.
func (b *Bundle) Shown() map[string]string {
	shown := map[string]string{Dir: b.dir}
	if b.Roots.system != "" {
		shown[b.Roots.system] = b.onHost(File)
	}
	return shown
}

// Path is the name to give to a client's own option. It is the system's usual one where there is such a file, since
// a line that names a path in /dev is taken to open a device.
func (b *Bundle) Path() string { return cmp.Or(b.Roots.system, File) }

// Variables returns the NAME=value pairs that lead tools to the bundle, given those that a call has.
func Variables(env []string) []string {
	added := []string{nodeVariable + "=" + nodeFile}
	for _, name := range bundleVariables {
		added = append(added, name+"="+File)
	}
	for _, name := range javaVariables {
		options, _ := rules.LookupEnv(env, name)
		switch store := optionIn(options, javaStoreOption); {
		case store == javaFile: // an earlier call has handed its environment on
		case store != "":
			added = append(added, name+"="+options+" "+javaStoreOption+javaFile+" "+javaPasswordOption+javaPassword+" -Djavax.net.ssl.trustStoreType=JKS")
		case name == "JAVA_TOOL_OPTIONS":
			added = append(added, name+"="+strings.TrimSpace(options+" "+javaStoreOption+javaFile))
		}
	}
	return added
}
