package trust

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/efr-dev/efr/internal/rules"
	"github.com/efr-dev/efr/internal/safepath"
)

// systemBundles are where distributions keep their roots.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// bundleVariables each name a file that takes the place of a tool's roots.
var bundleVariables = strings.Fields(`SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO
	DENO_CERT AWS_CA_BUNDLE NIX_SSL_CERT_FILE HEX_CACERTS_PATH HTTPLIB2_CA_CERTS GRPC_DEFAULT_SSL_ROOTS_FILE_PATH
	CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE`)

// nodeVariable names a file that adds to Node's own roots.
const nodeVariable = "NODE_EXTRA_CA_CERTS"

// javaVariables hold options for a JVM.
var javaVariables = strings.Fields("JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS JAVA_OPTS MAVEN_OPTS GRADLE_OPTS")

const (
	javaStoreOption    = "-Djavax.net.ssl.trustStore="
	javaPasswordOption = "-Djavax.net.ssl.trustStorePassword="
	// javaPassword is that of every JDK's own store. It guards nothing.
	javaPassword = "changeit"
)

const maxRootsFile = 16 << 20

// Roots are the files of certificates that the user's terminal trusts.
type Roots struct {
	// system is the distribution's bundle, with its links resolved.
	system  string
	sources []source
}

// A source is a file of certificates, or a directory of such files.
type source struct {
	path, password string
	// forNode says that Node is to be given it too. Node reads its file at every start, so that stays short.
	forNode bool
	// writable says that a call can write it. It then counts within the sandbox only.
	writable bool
}

// UsersRoots finds the roots of an environment: the system's, those that its variables name, the JVM's, and some more
// files that tools' settings name.
func UsersRoots(env, more []string, writable func(path string) bool) Roots {
	getenv := func(name string) string {
		value, _ := rules.LookupEnv(env, name)
		return value
	}
	var r Roots
	add := func(s source) {
		if filepath.IsAbs(s.path) && !slices.ContainsFunc(r.sources, func(other source) bool { return other.path == s.path }) {
			s.writable = writable(s.path)
			r.sources = append(r.sources, s)
		}
	}
	for _, path := range append([]string{getenv(nodeVariable)}, more...) {
		add(source{path: path, forNode: true})
	}
	for _, path := range systemBundles {
		if found := safepath.Find(path); found.Exists {
			r.system = found.Path
			add(source{path: found.Path})
			break
		}
	}
	for _, name := range bundleVariables {
		add(source{path: getenv(name)})
	}
	for _, dir := range filepath.SplitList(getenv("SSL_CERT_DIR")) {
		add(source{path: dir})
	}
	if home := getenv("JAVA_HOME"); home != "" {
		add(source{path: home + "/lib/security/cacerts"})
	}
	for _, name := range javaVariables {
		add(source{path: optionIn(getenv(name), javaStoreOption), password: optionIn(getenv(name), javaPasswordOption)})
	}
	return r
}

func optionIn(options, name string) (value string) {
	for option := range strings.FieldsSeq(options) {
		if rest, found := strings.CutPrefix(option, name); found {
			value = strings.Trim(rest, `"'`)
		}
	}
	return value
}

// With returns the roots and one more file or directory, which no call can write.
func (r Roots) With(path string) Roots {
	r.sources = append(slices.Clip(r.sources), source{path: path})
	return r
}

// Unusable says why [Roots.TLS] leaves out a file that the terminal names, or is nil.
func (r Roots) Unusable() error {
	for _, s := range r.sources {
		if s.writable {
			return fmt.Errorf("efr does not trust the certificates in %s, since the agent can write there; move them out of the project", s.path)
		}
		if _, err := os.Stat(s.path); err != nil {
			return fmt.Errorf("your terminal names a certificate authority that efr cannot read (%w)", err)
		}
	}
	return nil
}

// Identity is the same for two sets of roots as long as they trust the same files with the same contents.
func (r Roots) Identity() string {
	var stamp strings.Builder
	for _, s := range r.sources {
		var stat syscall.Stat_t
		_ = syscall.Stat(s.path, &stat) // a file that is missing has a stamp too
		fmt.Fprintln(&stamp, s, stat.Ino, stat.Size, stat.Ctim)
	}
	return stamp.String()
}

// TLS returns the settings by which a real server is checked.
func (r Roots) TLS() *tls.Config {
	pool := x509.NewCertPool()
	for _, der := range r.read(func(s source) bool { return !s.writable }) {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			pool.AddCert(certificate)
		}
	}
	return &tls.Config{RootCAs: pool, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
}

// read returns the distinct certificates of some of the sources.
func (r Roots) read(wanted func(source) bool) (certificates [][]byte) {
	for _, s := range r.sources {
		if !wanted(s) {
			continue
		}
		// OpenSSL finds the certificates of a directory under their hashes.
		files, _ := filepath.Glob(s.path + "/????????.[0-9]")
		for _, file := range append(files, s.path) {
			text, _ := safepath.Read(file, maxRootsFile) // then less is trusted
			certificates = append(certificates, certificatesIn([]byte(text), cmp.Or(s.password, javaPassword))...)
		}
	}
	slices.SortFunc(certificates, bytes.Compare)
	return slices.CompactFunc(certificates, bytes.Equal)
}

// certificatesIn reads PEM, or either format of a JVM's store. A key in the same file is left out.
func certificatesIn(data []byte, password string) (certificates [][]byte) {
	for block, rest := pem.Decode(bytes.TrimPrefix(data, []byte("\ufeff"))); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, block.Bytes)
		}
	}
	if len(certificates) > 0 || len(data) == 0 {
		return certificates
	}
	if store := keystore.New(); store.Load(bytes.NewReader(data), []byte(password)) == nil {
		for _, alias := range store.Aliases() {
			if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
				certificates = append(certificates, entry.Certificate.Content)
			}
		}
	}
	for _, password := range []string{"", password} {
		decoded, _ := pkcs12.DecodeTrustStore(data, password) // it is in another format, or has the other password
		for _, certificate := range decoded {
			certificates = append(certificates, certificate.Raw)
		}
	}
	return certificates
}
