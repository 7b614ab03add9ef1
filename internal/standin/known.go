package standin

import (
	"cmp"
	"index/suffixarray"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/redact"
)

// A Secret is one that a masked file holds under a name.
type Secret struct {
	Name string
	Pair
	// Distinct says that no other text would hold it by chance.
	Distinct bool
}

// known is what a maker has learnt from masked files. Their values reach the environment through direnv, mise or a
// plain "source", and have to read there as they do in the file.
type known struct {
	// secrets come longest first.
	secrets []Secret
	// spelled holds the values of each name as the files have them, with references to other names.
	spelled map[string]string
}

// Knowing returns a maker that finds the secrets of some entries in variables too. public is what a call can read
// of their files.
func (m Maker) Knowing(entries []Entry, public []Entry) Maker {
	m.known = known{spelled: map[string]string{}}
	isPublic, readable := map[Entry]bool{}, []string{m.project}
	for _, entry := range public {
		isPublic[entry], readable = true, append(readable, entry.Value)
	}
	open := suffixarray.New([]byte(strings.Join(readable, "\n")))
	for _, entry := range entries {
		m.spelled[entry.Name] += entry.Value + "\n"
		if isPublic[entry] {
			continue
		}
		_, pairs := m.replace(entry.Name, entry.Value)
		for _, pair := range pairs {
			// Under an innocent name, words may have been replaced only for their length.
			isKey := namesSecret(entry.Name) || pair.Real != entry.Value || !onlyWords.MatchString(pair.Real) || looksRandom(pair.Real)
			for _, spelling := range slices.Compact([]string{pair.Real, unescaper.Replace(pair.Real)}) {
				isDistinct := isKey && redact.WorthHiding(spelling) && len(open.Lookup([]byte(spelling), 1)) == 0
				m.secrets = append(m.secrets, Secret{entry.Name, Pair{pair.MadeUp, spelling}, isDistinct})
			}
		}
	}
	slices.SortStableFunc(m.secrets, func(a, b Secret) int { return cmp.Compare(len(b.Real), len(a.Real)) })
	return m
}

var (
	onlyWords = regexp.MustCompile(`^[\pL0-9 .,:/_-]*$`)
	// unescaper does what loaders do to a value in double quotes.
	unescaper = strings.NewReplacer(`\n`, "\n", `\\`, `\`, `\"`, `"`, `\$`, `$`)
)

// Secrets lists those that the maker knows.
func (m Maker) Secrets() []Secret { return m.secrets }

// Masks reports whether a file has a secret under a name. A search path does not count, since a file only adds to it.
func (m Maker) Masks(name string) bool {
	return !strings.HasSuffix(name, "PATH") && slices.ContainsFunc(m.secrets, func(s Secret) bool { return s.Name == name })
}

func (m Maker) refersTo(name, other string) bool {
	return strings.Contains(m.spelled[name], "$"+other) || strings.Contains(m.spelled[name], "${"+other)
}

// Exported is [Maker.Variable] for what a call has exported. That stays, but for the secrets of masked files.
func (m Maker) Exported(name, value string) string {
	shown, _ := m.replaceKnown(name, value)
	return shown
}

// replaceKnown replaces the files' secrets in a variable. A short or common one counts only where the variable is
// known to come from it, since a password such as "app" is in many values by chance.
func (m Maker) replaceKnown(name, value string) (shown string, pairs []Pair) {
	if slices.Contains(m.kept, name) {
		return value, nil
	}
	var own, others []string
	for _, s := range m.secrets {
		isWhole := value == s.Real
		isEntry := s.Name == name && (isWhole || slices.Contains(strings.Split(m.spelled[name], "\n"), value))
		isCopy := isWhole && m.spelled[name] == "" && redact.WorthHidingWithName(value)
		switch {
		case !strings.Contains(value, s.Real):
			continue
		case isEntry:
			own = append(own, s.Real, s.MadeUp)
		case s.Distinct, isCopy, s.Name != name && m.refersTo(name, s.Name):
			others = append(others, s.Real, s.MadeUp)
		default:
			continue
		}
		pairs = append(pairs, s.Pair)
	}
	if len(pairs) == 0 {
		return value, nil
	}
	return strings.NewReplacer(append(own, others...)...).Replace(value), pairs
}
