package registry

import (
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"
)

func (r *reader) pipConf(text string) string {
	options := ini.LoadOptions{AllowPythonMultilineValues: true, IgnoreInlineComment: true, SkipUnrecognizableLines: true}
	file, err := ini.LoadSources(options, []byte(text))
	if err != nil {
		return ""
	}
	var kept strings.Builder
	for _, section := range file.Sections() {
		if len(section.Keys()) > 0 {
			kept.WriteString("[" + section.Name() + "]\n")
		}
		for _, key := range section.Keys() {
			if shown, keep := r.setting(key.Name(), key.Value()); keep {
				kept.WriteString(key.Name() + " = " + strings.Join(strings.Fields(shown), " ") + "\n")
			}
		}
	}
	return kept.String()
}

type uvIndex struct{ Name, URL string }

// uvToml reads uv's settings, or the file in which `uv auth login` keeps its logins.
func (r *reader) uvToml(text string) string {
	var file struct {
		Index      []uvIndex
		Credential []struct{ Service, Username, Password, Token string }
	}
	_ = toml.Unmarshal([]byte(text), &file) // uv refuses it too
	r.uv = append(r.uv, file.Index...)
	for _, login := range file.Credential {
		r.addToken(login.Service, login.Token, login.Username, login.Password)
	}
	if len(file.Credential) > 0 {
		return ""
	}
	return r.tomlWithoutLogins(text, nil)
}

// finishUv adds the logins that variables give to an index by its name.
func (r *reader) finishUv() {
	for entry := range strings.FieldsSeq(getenv(r.setup.Env, "UV_INDEX") + " " + getenv(r.setup.Env, "UV_DEFAULT_INDEX")) {
		name, address, _ := strings.Cut(entry, "=")
		r.uv = append(r.uv, uvIndex{name, address})
	}
	for _, index := range r.uv {
		start := "UV_INDEX_" + asVariable(index.Name)
		r.addToken(index.URL, "", getenv(r.setup.Env, start+"_USERNAME"), getenv(r.setup.Env, start+"_PASSWORD"))
	}
}

func asVariable(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", ".", "_").Replace(name))
}

// tomlWithoutLogins takes the logins out of a file, and lets amend change what is left.
func (r *reader) tomlWithoutLogins(text string, amend func(table map[string]any)) string {
	var tree map[string]any
	if toml.Unmarshal([]byte(text), &tree) != nil {
		return ""
	}
	shown, _ := r.tree("", tree)
	if amend != nil {
		amend(shown.(map[string]any))
	}
	kept, _ := toml.Marshal(shown) // it was TOML
	return string(kept)
}
