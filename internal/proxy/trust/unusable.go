package trust

import (
	"fmt"
	"os"
)

// Identity is the same for two sets of roots as long as they trust the same files with the same contents.
func (r Roots) Identity() string { return r.stamp() }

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
