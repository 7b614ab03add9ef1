package cmdline

import (
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/cmdline/programs"
	"github.com/efr-dev/efr/internal/rules"
)

// steps and printers are what the rows of package programs name. They are filled at the start, since a step may
// read a command of its own, and so comes back to them.
var (
	steps    map[programs.StepName]func(*invocation)
	printers map[programs.StepName]func(*invocation) string
)

func init() { steps, printers = allSteps(), allPrinters() }

func allSteps() map[programs.StepName]func(*invocation) {
	return map[programs.StepName]func(*invocation){
		"alias": alias, "awk": awk, "bucketCopy": bucketCopy, "calculator": calculator, "changeDir": changeDir,
		"changeMode": changeMode, "compress": compress, "container": container, "copyRemote": copyRemote, "curl": curl,
		"database": database, "date": date, "dd": dd, "declareByName": declareByName, "dpkg": dpkg, "du": du, "echo": echo,
		"editsInPlace": editsInPlace, "efr": efr, "env": env, "eval": eval, "fd": fd, "fetchesTool": fetchesTool, "find": find,
		"flock": flock, "forge": forge, "getent": getent, "gitOther": gitOther, "gitOverrides": gitOverrides, "grep": grep,
		"httpie": httpie, "ifconfig": ifconfig, "ip": ip, "jq": jq, "jump": jump, "kill": kill, "killByName": killByName,
		"kubectl": kubectl, "link": link, "ls": ls, "mktemp": mktemp, "netcat": netcat, "nodeManager": nodeManager, "pager": pager,
		"popDir": popDir, "printf": printf, "ps": ps, "python": python, "readCommand": readCommand, "remove": remove,
		"responseFiles": responseFiles, "runsInEnvironment": runsInEnvironment, "screen": screen, "sed": sed,
		"setCommand": setCommand, "setOptions": setOptions, "sevenZip": sevenZip, "shell": shell, "shellModifier": shellModifier,
		"shift": shift, "ssh": ssh, "startAnywhere": startAnywhere, "sudo": sudo, "systemctl": systemctl, "systemdRun": systemdRun,
		"tar": tar, "tee": tee, "testCommand": testCommand, "tmux": tmux, "transfer": transfer, "trap": trap, "unset": unset,
		"unzip": unzip, "usesBus": usesBus, "watch": watch, "wget": wget, "xargs": xargs, "yq": yq, "zip": zip,
		"apt": listsAs("list|show|search|policy", "apt"),
		"apt-cache": func(in *invocation) {
			in.command.ReadOnly = in.command.ReadOnly && !in.is("gencaches")
		},
		"at": func(in *invocation) {
			if !in.has("-l") {
				in.does(rules.Outlive)
				in.runScript(in.input, posixShell)
			}
		},
		"bat": func(in *invocation) {
			in.command.ReadOnly = in.command.ReadOnly && in.operand(0) != "cache"
		},
		"crontab": func(in *invocation) {
			if in.has("-l") {
				in.does(rules.Login) // only its setgid program may read the table
			} else {
				in.does(rules.Outlive)
			}
		},
		"gofmt": func(in *invocation) {
			if in.has("-w") {
				in.useAll("fill", in.operands)
			}
		},
		"gpg": func(in *invocation) {
			if in.is("--export-secret-keys|--export-secret-key|--export-secret-subkeys") {
				in.touch(searches, in.Places.Home+"/.gnupg")
			}
		},
		"hostname":    readsWithAtMost(0),
		"mount":       readsWithAtMost(0),
		"notify-send": func(in *invocation) { in.impliedSocket(in.runtimeDir() + "/bus") },
		"pass":        opensSecret("/.password-store"),
		"pip":         listsAs("list|show|freeze"),
		"pre-commit":  func(in *invocation) { in.checksOut("", "HEAD") },
		"route":       readsWithAtMost(0),
		"secret-tool": opensSecret("/.local/share/keyrings"),
		"setsid": func(in *invocation) {
			if !in.has("-w") {
				in.does(rules.Detach)
			}
		},
		"sftp": func(in *invocation) {
			in.sshSettings()
			in.useLogin(rules.Upload, in.sshUse(in.operand(0), in.last("-P")), false)
		},
		"ssh-keygen": func(in *invocation) {
			if !in.has("-f") {
				in.touch(looks, in.Places.Home+"/.ssh")
			}
		},
		"sysctl": func(in *invocation) {
			in.command.ReadOnly = in.command.ReadOnly && !strings.Contains(strings.Join(in.operands, ""), "=")
			in.command.FullyRead = in.command.ReadOnly
		},
		"tree": func(in *invocation) {
			in.listAll(in.operands, depthOf(in.last("-L")))
		},

		"gitArchive": gitArchive, "gitChanges": gitChanges, "gitClean": gitClean, "gitClone": gitClone, "gitCommits": gitCommits, "gitConfig": gitConfig,
		"gitFetch": gitFetch, "gitLists": gitLists, "gitPush": gitPush, "gitRemote": gitRemote,
		"gitSearchesOutside": gitSearchesOutside, "gitStash": gitStash, "gitSubmodule": gitSubmodule, "gitSwitches": gitSwitches,
		"gitTag": gitTag, "gitWorktree": gitWorktree,
		"git bisect": func(in *invocation) {
			gitChanges(in)
			if in.is("run") {
				in.start(in.args[slices.Index(in.args, "run")+1:])
			}
		},
		"git credential": func(in *invocation) { in.touch(reads, in.Places.Home+"/.git-credentials") },
		"git init":       func(in *invocation) { in.gitCreates(orHere(in.operands)[0]) },
		"git lfs": func(in *invocation) {
			gitChanges(in)
			switch {
			case in.is("pull|fetch|locks"):
				in.gitFetches(in.operand(1))
			case in.is("push|lock|unlock"):
				in.gitPushesTo(in.gitConfig().PushRemote(in.repository().Branch), pushed{})
			}
		},
		"git ls-remote": func(in *invocation) { in.gitFetches(in.operand(0)) },
		"git notes":     gitReadsOnlyAs("list|show"),
		"git pull": func(in *invocation) {
			gitFetch(in)
			in.checksOut()
			if in.gitConfig().Bool("commit.gpgsign") && !in.spells("--ff-only|--no-gpg-sign") {
				in.gitSigns()
			}
		},
		"git reflog":       gitChangesOnlyAs("expire|delete|drop|write"),
		"git symbolic-ref": gitChangesOnlyAs("* *"),
	}
}

func allPrinters() map[programs.StepName]func(*invocation) string {
	return map[programs.StepName]func(*invocation) string{
		"partOfPath": partOfPath, "processIDs": processIDs, "pwd": pwd, "realPath": realPath, "someOfInput": someOfInput,
		":": func(*invocation) string { return "" },
		"cat": func(in *invocation) string {
			if len(in.args) > 0 {
				return anyText
			}
			return in.input
		},
		"lsof": func(in *invocation) string {
			if in.has("-t") {
				return anyNumber
			}
			return anyText
		},
		"nproc": func(*invocation) string { return anyNumber },
		"wc": func(in *invocation) string {
			if len(in.operands) > 0 {
				return anyText
			}
			return anyNumber
		},
		"whoami": func(*invocation) string { return anyName },

		"gitCurrentBranch": gitCurrentBranch, "gitFiles": gitFiles, "gitRevParse": gitRevParse,
		"git describe":     func(*invocation) string { return anyName },
		"git symbolic-ref": func(*invocation) string { return anyName },
	}
}
