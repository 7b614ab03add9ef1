package registry

import (
	"cmp"
	"encoding/xml"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/net/html/charset"

	"github.com/efr-dev/efr/internal/standin"
)

func (r *reader) goEnv(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		name, value, isSetting := strings.Cut(strings.TrimSpace(line), "=")
		if !isSetting || strings.HasPrefix(name, "#") {
			continue
		}
		if shown, keep := r.setting(withoutGo(name), value); keep {
			kept.WriteString(name + "=" + shown + "\n")
		}
	}
	return kept.String()
}

// withoutGo keeps GOPROXY and GONOPROXY, which are about registries, from being taken for a company's proxy.
func withoutGo(name string) string {
	if name == "GOPROXY" || name == "GONOPROXY" {
		return "index"
	}
	return name
}

type cargoRegistry struct{ Index, Token string }

func (r *reader) cargoToml(text string) string {
	var file struct{ Registries map[string]cargoRegistry }
	_ = toml.Unmarshal([]byte(text), &file) // cargo refuses it too
	for name, registry := range file.Registries {
		before := r.cargo[asVariable(name)]
		r.cargo[asVariable(name)] = cargoRegistry{cmp.Or(registry.Index, before.Index), cmp.Or(registry.Token, before.Token)}
	}
	// Cargo asks a private registry for nothing unless it has some token.
	return r.tomlWithoutLogins(text, func(table map[string]any) {
		registries, _ := table["registries"].(map[string]any)
		for name, registry := range file.Registries {
			if entry, ok := registries[name].(map[string]any); ok && registry.Token != "" {
				entry["token"] = standin.Login
			}
		}
	})
}

func (r *reader) finishCargo() {
	const start = "CARGO_REGISTRIES_"
	for _, entry := range r.setup.Env {
		variable, value, _ := strings.Cut(entry, "=")
		if name, isIndex := strings.CutSuffix(variable, "_INDEX"); isIndex && strings.HasPrefix(name, start) {
			r.cargo[name[len(start):]] = cargoRegistry{value, r.cargo[name[len(start):]].Token}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.cargo)) {
		r.addLogin(r.cargo[name].Index, authorization, cmp.Or(getenv(r.setup.Env, start+name+"_TOKEN"), r.cargo[name].Token))
	}
}

// mavenFile is the part of a settings.xml that says where to download, and with which login.
type mavenFile struct {
	Mirrors      []mavenRepository `xml:"mirrors>mirror"`
	Repositories []mavenRepository `xml:"profiles>profile>repositories>repository"`
	Plugins      []mavenRepository `xml:"profiles>profile>pluginRepositories>pluginRepository"`
	Proxies      []mavenProxy      `xml:"proxies>proxy"`
	Servers      []struct {
		ID       string `xml:"id"`
		Username string `xml:"username"`
		Password string `xml:"password"`
		Headers  []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"configuration>httpHeaders>property"`
	} `xml:"servers>server"`
}

type mavenProxy struct {
	Active   string `xml:"active"`
	Host     string `xml:"host"`
	Port     string `xml:"port"`
	Username string `xml:"username"`
	Password string `xml:"password"`
	Except   string `xml:"nonProxyHosts"`
}

type mavenRepository struct {
	ID  string `xml:"id"`
	URL string `xml:"url"`
}

// An element is any part of an XML document, without its attributes and comments.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// withoutMavenLogins drops the servers and the proxies. A property may have any name, so one stays only if it
// plainly is harmless.
func (e element) withoutMavenLogins() element {
	kept := element{XMLName: xml.Name{Local: e.XMLName.Local}, Text: withoutLogin(strings.TrimSpace(e.Text))}
	for _, child := range e.Children {
		child = child.withoutMavenLogins()
		name := child.XMLName.Local
		isSecretProperty := e.XMLName.Local == "properties" && !standin.Harmless(name, child.Text)
		if name != "servers" && name != "proxies" && !isSecretProperty {
			kept.Children = append(kept.Children, child)
		}
	}
	return kept
}

func decodeXML[T any](text string) (value T) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = charset.NewReaderLabel
	_ = decoder.Decode(&value) // Maven refuses it too
	return value
}

// mavenSettings always gives a document, since Maven stops at an empty settings file.
func (r *reader) mavenSettings(text string) string {
	file := decodeXML[mavenFile](text)
	value := func(text string) string { return r.fill(strings.TrimSpace(text)) }
	for _, repository := range slices.Concat(file.Mirrors, file.Repositories, file.Plugins) {
		address, _ := r.setting("url", value(repository.URL))
		for _, server := range file.Servers {
			if value(server.ID) != value(repository.ID) {
				continue
			}
			r.addToken(address, "", value(server.Username), value(server.Password))
			for _, header := range server.Headers {
				if name := value(header.Name); secretKey.MatchString(name) {
					r.addLogin(address, name, value(header.Value))
				}
			}
		}
	}
	for _, own := range file.Proxies {
		if value(own.Active) == "false" || value(own.Host) == "" {
			continue
		}
		address := url.URL{Scheme: "http", Host: net.JoinHostPort(value(own.Host), cmp.Or(value(own.Port), "8080"))}
		if own.Username != "" {
			address.User = url.UserPassword(value(own.Username), value(own.Password))
		}
		r.proxy.Address, r.proxy.Except = address.String(), strings.ReplaceAll(value(own.Except), "|", ",")
		break // Maven takes the first
	}
	root := decodeXML[element](text).withoutMavenLogins()
	root.XMLName.Local = "settings"
	kept, _ := xml.Marshal(root) // strings only
	return string(kept) + "\n"
}
