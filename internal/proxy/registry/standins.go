package registry

import (
	"encoding/xml"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
)

// StandIns returns what a sandbox should read in place of the secret files that also hold a package
// manager's mirrors, by the absolute path of each. A stand-in is built from the settings that say
// where to download, and nothing else, so no login is in it.
func StandIns(home string) map[string][]byte {
	standIns := map[string][]byte{}
	for name, reduce := range map[string]func(string) string{
		".npmrc": keepLines(npmrcLine), ".yarnrc.yml": keepLines(yarnrcLine), ".m2/settings.xml": mavenMirrors,
	} {
		path := filepath.Join(home, name)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		text, _ := os.ReadFile(path)
		if kept := reduce(strings.TrimPrefix(string(text), "\ufeff")); kept != "" {
			standIns[resolved(path)] = []byte(kept)
		}
	}
	return standIns
}

// Each pattern has a setting's start and its value as groups. ignore-scripts is kept because losing
// it would run code that the user has switched off.
var (
	npmrcLine  = regexp.MustCompile(`(?m)^[ \t]*((?:(?:@[\w.-]+:)?registry|cafile|strict-ssl|ignore-scripts|legacy-peer-deps|save-exact)[ \t]*=[ \t]*)(\S+)`)
	yarnrcLine = regexp.MustCompile(`(?m)^((?:npmRegistryServer|httpsCaFilePath|enableScripts|nodeLinker):[ \t]*)(\S+)`)
)

func keepLines(pattern *regexp.Regexp) func(string) string {
	return func(text string) string {
		var kept strings.Builder
		for _, match := range pattern.FindAllStringSubmatch(text, -1) {
			fmt.Fprintln(&kept, match[1]+withoutLogin(strings.Trim(match[2], `"'`)))
		}
		return kept.String()
	}
}

// withoutLogin drops the user and the query of an address, and all of one that cannot be read.
func withoutLogin(value string) string {
	u, err := url.Parse(strings.TrimSpace(value))
	if err != nil {
		return ""
	}
	if u.Host == "" {
		return value
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

type mavenSettings struct {
	XMLName xml.Name `xml:"settings"`
	Mirrors []struct {
		ID       string       `xml:"id"`
		MirrorOf string       `xml:"mirrorOf"`
		URL      mavenAddress `xml:"url"`
	} `xml:"mirrors>mirror"`
	Profiles []struct {
		ID           string            `xml:"id"`
		Active       string            `xml:"activation>activeByDefault,omitempty"`
		Repositories []mavenRepository `xml:"repositories>repository"`
		Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
	Active []string `xml:"activeProfiles>activeProfile"`
}

type mavenRepository struct {
	ID  string       `xml:"id"`
	URL mavenAddress `xml:"url"`
}

type mavenAddress string

func (a mavenAddress) MarshalText() ([]byte, error) { return []byte(withoutLogin(string(a))), nil }

// mavenMirrors always gives a document, since Maven stops at an empty settings file.
func mavenMirrors(text string) string {
	var settings mavenSettings
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = charset.NewReaderLabel
	_ = decoder.Decode(&settings)
	settings.XMLName = xml.Name{}
	kept, _ := xml.Marshal(settings)
	return string(kept) + "\n"
}
