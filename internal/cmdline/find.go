package cmdline

import (
	"slices"
	"strings"
)

var (
	// findSettings neither pick nor leave out an entry by what it is.
	findSettings = setOf(`-depth -d -daystart -follow -mount -xdev -noleaf -ignore_readdir_race -noignore_readdir_race -warn -nowarn
		-true -prune -quit -help --help -version --version`)
	findTests = setOf("-empty -executable -readable -writable -nouser -nogroup -false")
	// findValueTests take one word.
	findValueTests = setOf(`-amin -atime -cmin -ctime -mmin -mtime -Bmin -Btime -used -fstype -gid -group -uid -user -inum -links -perm -size
		-lname -ilname -path -ipath -wholename -iwholename -regex -iregex -xtype -context`)
)

// A finder reads find's expression, and tracks which entries can reach each action.
type finder struct {
	*invocation
	paths, rest []string
	maxDepth    int
	// printed holds what each -print may print; acts says that an action replaces the default one.
	printed     []filter
	acts, noisy bool
}

func find(in *invocation) {
	f := finder{invocation: in, rest: in.args}
	for len(f.rest) > 0 && (slices.Contains([]string{"-H", "-L", "-P", "-E", "--"}, f.rest[0]) || strings.HasPrefix(f.rest[0], "-O")) {
		f.next()
	}
	for len(f.rest) > 0 && !strings.HasPrefix(f.rest[0], "-") && f.rest[0] != "(" && f.rest[0] != "!" {
		f.paths = append(f.paths, f.next())
	}
	f.paths = orHere(f.paths)
	whole := f.alternatives(filter{})
	for len(f.rest) > 0 { // find refuses a stray ")", but what follows is read all the same
		f.next()
		f.alternatives(filter{})
	}
	in.listAll(f.paths, f.maxDepth)
	if !f.acts {
		f.printed = []filter{whole}
	}
	in.output = anyText
	if len(f.printed) > 0 && !f.noisy {
		all := f.printed[0]
		for _, one := range f.printed[1:] {
			all = all.or(one)
		}
		in.output = in.markPaths(f.paths, all)
	}
}

func (a filter) or(b filter) filter {
	either := filter{some: a.some && b.some, files: a.files && b.files}
	if len(a.names) > 0 && len(b.names) > 0 && len(a.names)+len(b.names) <= maxItems {
		either.names = slices.Concat(a.names, b.names)
	}
	return either
}

func (f *finder) next() string {
	if len(f.rest) == 0 {
		return ""
	}
	word := f.rest[0]
	f.rest = f.rest[1:]
	return word
}

// alternatives reads up to a ")". Given what holds of an entry before, it returns what holds if they are true.
func (f *finder) alternatives(before filter) filter {
	defer f.leave()
	if !f.enter() {
		f.rest = nil
	}
	var earlier []filter
	now := before
	for len(f.rest) > 0 && f.rest[0] != ")" {
		switch f.rest[0] {
		case "-o", "-or", ",":
			f.next()
			earlier, now = append(earlier, now), before
		case "-a", "-and":
			f.next()
		case "!", "-not":
			for len(f.rest) > 0 && (f.rest[0] == "!" || f.rest[0] == "-not") {
				f.next()
			}
			f.primary(now) // all but some entries is as good as all
		default:
			now = f.primary(now)
		}
	}
	for _, other := range earlier {
		now = now.or(other)
	}
	return now
}

func (f *finder) primary(now filter) filter {
	switch word := f.next(); {
	case word == "(":
		now = f.alternatives(now)
		f.next()
	case word == "-name" || word == "-iname":
		if name := f.next(); strings.Trim(name, "*") != "" {
			now.names, now.some = []string{matchSyntax(replaceUnknown(name, "*"))}, true
		}
	case word == "-type":
		kind := f.next()
		now.files, now.some = !strings.Contains(kind, "d") && known(kind), now.some || !strings.ContainsAny(kind, "fd")
	case word == "-maxdepth":
		if levels := f.next(); levels == "0" {
			f.maxDepth = 1
		} else {
			f.maxDepth = depthOf(levels)
		}
	case word == "-mindepth" || word == "-regextype":
		f.next()
	case findValueTests[word] || (strings.HasPrefix(word, "-newer") && strings.HasSuffix(word, "t")):
		now.some = strings.Trim(f.next(), "*./") != "" || now.some
	case strings.Contains(word, "newer") || word == "-samefile":
		now.some = true
		f.touch(looks, f.next())
	case findTests[word]:
		now.some = true
	case !findSettings[word]:
		f.action(word, now)
	}
	return now
}

func (f *finder) action(word string, now filter) {
	f.acts = true
	switch word {
	case "-print", "-print0":
		f.printed = append(f.printed, now)
	case "-printf":
		f.next()
		f.noisy = true
	case "-ls":
		f.noisy = true
	case "-fprint", "-fprint0", "-fls", "-fprintf":
		f.touch(writes, f.next())
		if word == "-fprintf" {
			f.next()
		}
	case "-delete":
		f.touch(deletes, f.markPaths(f.paths, now))
	case "-exec", "-ok", "-execdir", "-okdir":
		f.execute(now, strings.HasSuffix(word, "dir"))
	case "-files0-from":
		f.use("names", f.next())
		f.paths = []string{anyName}
	default:
		if strings.HasPrefix(word, "-") || !known(word) { // find refuses any other word
			f.cannotKnow("efr does not know " + clip(word) + " as a part of find's expression")
		}
	}
}

func (f *finder) execute(now filter, inEachDir bool) {
	var words []string
	for len(f.rest) > 0 {
		word := f.next()
		if word == ";" || (word == "+" && len(words) > 0 && strings.Contains(words[len(words)-1], "{}")) {
			break
		}
		words = append(words, word)
		if mayBeOption(word) {
			f.cannotKnow("a word in it is only known when it runs, and may end the -exec")
		}
	}
	f.noisy = true
	dir, found := f.at.dir, f.markPaths(f.paths, now)
	if inEachDir {
		f.at.dir = ""
	}
	f.start(f.substituted(words, "{}", found))
	f.at.dir = dir
}
