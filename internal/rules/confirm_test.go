package rules

import (
	"strings"
	"testing"
)

const confirmedLines = `ps aux | grep -c "[n]ode" | awk '{print $2}' | sort -rn | sed -n 1,5p
du -sh ~/.[!.]* 2>/dev/null | sort -h; ps -u $USER; ip -br addr
find ~ \( -name '*.pdf' \) -print0 | xargs -0 grep a; timeout 9 find ~ -exec cat {} \;
cd app && git switch -c b && git add *.go && git -c user.name=me commit -m 'a (b)' && git push -u origin b 2>&1 | tail
for b in a b; do GIT_EDITOR=true git -C "$b" rebase --continue; done
/usr/bin/git branch -D $(git branch --merged); gh pr checkout 3`

const unconfirmedLines = `ps; make
./git status
$cmd
$PWD/git status
ls *(e:'./x':)
cat < a(N$(./x))
x=1; echo ${x:-$(./x)}
echo $~x
echo $x[y]
echo $((x))
echo $(./x)
cat <(ls)
git() { :; }; git add .
path=. git add .
GIT_SSH=./x git push
git -c core.pager=./x log
git --exec-path=. status
git frobnicate
git rebase -ix ./x
git rebase --ex\ec=./x
git rebase --{exec,x}=./x
git rebase $'\x2dx' ./x
git clone $OPTION a
git bisect run ./x
git submodule foreach ./x
gh repo clone a/b -- -u ./x
rg --pre ./x a ~
find ~ -exec ./x {} +
find ~ -exec cat {} \; -exec ./x {} +
find ~ | xargs rg a
find ~ | xargs -I{} ./x
timeout -k 1 2 ./x
timeout 2 ./x
find ~ -execdir ./x ';'
awk '{ system("./x") }'
sed '1e ./x'
sed s/a/b/ge
tar cIf ./x a ~
ip netns exec n ./x
echo 'unclosed`

func TestOnlyALineThatStartsNoOtherCodeIsConfirmed(t *testing.T) {
	const message = "git commit -m \"$(cat <<'END'\nMend $(it) (a `bit`)\nEND\n)\""
	for _, line := range append(strings.Split(confirmedLines, "\n"), message) {
		if ConfirmedPrograms(line) == nil {
			t.Errorf("%q is not confirmed", line)
		}
	}
	for line := range strings.SplitSeq(unconfirmedLines, "\n") {
		if programs := ConfirmedPrograms(line); programs != nil {
			t.Errorf("%q is taken to run only %q", line, programs)
		}
	}
}

// FuzzConfirming holds that nothing after a script makes a line pass.
func FuzzConfirming(f *testing.F) {
	for line := range strings.SplitSeq(confirmedLines+"\n"+unconfirmedLines, "\n") {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		ConfirmedPrograms(rest)
		if programs := ConfirmedPrograms("./script\n" + rest); programs != nil {
			t.Errorf("it is taken to run only %q", programs)
		}
	})
}
