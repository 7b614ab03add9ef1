package config

import (
	"reflect"
	"strings"
)

// Key describes one key of config.toml.
type Key struct {
	// Name has NAME where the user picks one, and [] after a list of tables.
	Name string
	// Takes says what kind of value it has; Choices lists its words, if they are fixed.
	Takes   string
	Choices []string
	// Default is TOML, or empty.
	Default string
	Doc     string
}

// Keys lists every key, in the order of [Config].
func Keys() []Key { return keysOf("", reflect.TypeFor[Config](), Default().tree()) }

func keysOf(prefix string, table reflect.Type, defaults *value) (keys []Key) {
	var inner []Key // as in a file, tables follow the plain keys
	for _, f := range fieldsOf(table) {
		name, fallback := prefix+f.name, defaults.child(step{name: f.name})
		switch kind := f.Type.Kind(); {
		case kind == reflect.Map && shapeOf(f.Type.Elem()) == aTable:
			inner = append(inner, keysOf(name+".NAME.", f.Type.Elem(), newTable())...)
		case kind == reflect.Slice && shapeOf(f.Type.Elem()) == aTable:
			inner = append(inner, keysOf(name+"[].", f.Type.Elem(), newTable())...)
		case kind == reflect.Struct && shapeOf(f.Type) == aTable && fallback != nil:
			inner = append(inner, keysOf(name+".", f.Type, fallback)...)
		default:
			key := Key{Name: name, Takes: shapeNames[shapeOf(f.Type)], Choices: choices[f.Type], Doc: keyDocs[name]}
			if key.Choices != nil {
				key.Takes = strings.Join(key.Choices, ", ")
			} else if shapeOf(f.Type) == aSwitch {
				key.Choices = []string{"true", "false"}
			}
			if fallback != nil {
				key.Default = fallback.String()
			}
			keys = append(keys, key)
		}
	}
	return append(keys, inner...)
}

var shapeNames = map[shape]string{
	aText: "text", aSwitch: "true, false", aNumber: "number", aDuration: "time span", aSize: "size", anAmount: "dollars",
	aList: "list", aTable: "table", aResource: "resource",
}

// keyDocs is the text of docs/config.md and of completion.
var keyDocs = map[string]string{
	"version": "The format of the file. A newer one is refused.",

	"model.provider":       "`openai`, `anthropic`, `openrouter`, `gemini`, `deepseek`, `ollama` or a `[providers.*]` table. Unset, it follows from the key that efr finds.",
	"model.name":           "The model. Unset, the provider's default.",
	"model.effort":         "How much the model reasons, such as `low`, `medium` or `high`.",
	"model.context_tokens": "The size of the model's context, where efr does not know it.",

	"providers.NAME.api":             "The protocol. Unset, `openai-chat`, or that of the built-in provider of this name.",
	"providers.NAME.base_url":        "The address of the server.",
	"providers.NAME.api_key_env":     "The variable that holds the key. Unset, the key that `efr login` stored.",
	"providers.NAME.api_key_command": "Or a program that prints the key, such as that of a password manager.",
	"providers.NAME.headers":         "More HTTP headers for each request. `${NAME}` in a value stands for that variable of your terminal.",

	"prices.NAME.input":       "What a million input tokens of the model of this name cost, where efr does not know it. Put a name with a dot in quotes.",
	"prices.NAME.output":      "What a million output tokens cost.",
	"prices.NAME.cached":      "What a million input tokens cost when the provider's cache serves them. Unset, as `input`.",
	"prices.NAME.cache_write": "What a million input tokens cost when they are written to that cache. Unset, as `input`.",

	"reviewer.enabled":  "Whether a model decides the exits of `auto`. If not, they ask you.",
	"reviewer.provider": "The reviewer's provider. Unset, the turn's.",
	"reviewer.model":    "The reviewer's model. Unset, the turn's.",
	"reviewer.timeout":  "How long to wait for a verdict before asking you.",

	"permissions.mode":         "The mode of a turn for which no flag or terminal chooses one.",
	"permissions.allow_full":   "Whether `full` may be chosen. The agent can never change it.",
	"permissions.secret_paths": "More paths and patterns to treat as secrets.",
	"permissions.profile":      "Narrows any mode.",
	"permissions.allow_tools":  "If not empty, only these tools exist. A trailing `*` matches any end of a name.",
	"permissions.deny_tools":   "Tools that do not exist, whatever `allow_tools` says.",
	"permissions.hide_keys":    "Hide known key and token formats in a tool's result from the model.",

	"permissions.rules[].action":   "The sort of effect that the rule matches.",
	"permissions.rules[].resource": "`\"any\"`, `\"project\"`, or a table with one of `class`, `under`, `host`, `command` and `secret`.",
	"permissions.rules[].effect":   "The verdict. The last rule that matches wins.",
	"permissions.rules[].reason":   "Shown to you and to the model with the verdict.",
	"permissions.rules[].needs":    "What an `allow` grants in the sandbox: `read`, `write`, `hosts`, `sockets`, `devices`, `outside`.",

	"permissions.capabilities.file_read":        "Whether files may be read.",
	"permissions.capabilities.file_write":       "Whether files may be written.",
	"permissions.capabilities.shell":            "Whether commands may run.",
	"permissions.capabilities.web":              "Whether hosts may be reached, also by open-world tools.",
	"permissions.capabilities.install_packages": "Whether packages may be installed.",

	"sandbox.min_landlock_abi": "The oldest Landlock on which `auto` runs. Every promise holds from 2 (Linux 5.19) on.",
	"sandbox.read_roots":       "More paths that every sandboxed call may read. Secrets in them stay hidden.",
	"sandbox.write_roots":      "More paths that the sandbox may write.",
	"sandbox.mask":             "More paths and patterns to hide in the sandbox.",
	"sandbox.protect":          "More paths and patterns to keep read-only in the sandbox.",
	"sandbox.caches":           "More tool caches of which the sandbox gets a private copy.",
	"sandbox.max_cache_size":   "The size above which the private copies are dropped.",
	"sandbox.max_memory":       "The most memory that one call may take. 0 stands for three quarters of the machine's.",
	"sandbox.max_processes":    "The most processes and threads that one call may have. 0 stands for 4,096.",

	"network.allow":      "Hosts that need no question: a name, `*.name` or an address, each with an optional `:port`.",
	"network.deny":       "Hosts that are never reached. It wins over `allow`.",
	"network.max_upload": "The most that a sandboxed call may send to each host, unless its upload there was approved.",

	"questions.away_after":     "The time without input after which you count as away.",
	"questions.away_timeout":   "How long a question waits while you are away.",
	"questions.delete_timeout": "How long a question about a guarded delete waits.",
	"notify.command":           "A program that gets one line, as its last argument, when you are needed or a long turn ends.",

	"snapshot.enabled":            "Whether a snapshot precedes each call that can write. `full` needs it.",
	"snapshot.max_ignored_file":   "Ignored files above this size are left out.",
	"snapshot.max_untracked_file": "Untracked files above this size are left out.",
	"snapshot.max_age":            "Older snapshots are dropped.",
	"snapshot.max_size":           "What old turns may hold beyond the projects' present files. The oldest go first, the newest never.",
	"snapshot.min_free":           "The free disk space that the store leaves.",
	"undo.enabled":                "Whether `efr undo` works. `full` needs it.",
	"shell.program":               "The hidden shell. `full` needs zsh.",
	"shell.recent_commands":       "How many of your last commands in the terminal go with a prompt; 0 for none.",
	"shell.recent_output":         "Whether the model gets the output of a last command that failed, and may ask for that of other recent ones.",
	"turn.max_requests":           "After this many requests to the model, a turn asks whether to go on.",
	"turn.max_cost":               "When a turn has cost this much, it asks whether to go on. Unset, there is no limit.",
	"history.max_age":             "Conversations that have rested this long are deleted. Unset, they stay, and their `$SCRATCH` goes after 30 days.",

	"remote.listen":    "The address and port of the phone page. Unset, there is none.",
	"remote.url":       "The address at which the phone reaches the page, if that differs.",
	"remote.cert_file": "A TLS certificate for the page, in place of efr's own.",
	"remote.key_file":  "The key of that certificate.",

	"tools.NAME.enabled":          "If false, the model never sees the tool.",
	"tools.NAME.approval":         "`always` asks for each call; `never` skips the mode's question, but no floor.",
	"tools.NAME.max_calls":        "The most calls in one turn.",
	"tools.NAME.timeout":          "The longest that a call may take.",
	"tools.NAME.max_bytes":        "The most of a result that the model gets.",
	"tools.NAME.command":          "Defines a tool of your own: its program and arguments.",
	"tools.NAME.description":      "What the model is told about your tool.",
	"tools.NAME.parameters":       "A JSON Schema for each field of the input.",
	"tools.NAME.required":         "The fields that a call must give.",
	"tools.NAME.side_effects":     "What the tool does. Unset, with no hints, `external`.",
	"tools.NAME.read_only_hint":   "The tool only reads. Unset, false.",
	"tools.NAME.destructive_hint": "The tool may destroy data. Unset, true unless it only reads.",
	"tools.NAME.idempotent_hint":  "A repeated call changes nothing more. No decision uses it.",
	"tools.NAME.open_world_hint":  "The tool may reach other systems. Unset, true.",

	"mcp.NAME.command":       "A server that speaks MCP on its standard streams.",
	"mcp.NAME.env":           "More variables for that program. `${NAME}` in a value stands for that variable of your terminal.",
	"mcp.NAME.url":           "A server that speaks MCP over HTTP.",
	"mcp.NAME.token_env":     "The variable that holds a bearer token for that address.",
	"mcp.NAME.headers":       "More HTTP headers for that address. `${NAME}` in a value stands for that variable of your terminal.",
	"mcp.NAME.start_timeout": "How long the server may take to start and list its tools. Unset, 15 seconds.",
	"mcp.NAME.start_at_home": "Start the program in your home, and never in the project.",
	"mcp.NAME.projects":      "The roots of the projects that have this server. Unset, every turn has it.",

	"mcp.NAME.oauth_client_id":         "For `efr login mcp:NAME`, a client that you have registered. Unset, efr registers itself.",
	"mcp.NAME.oauth_client_secret_env": "The variable that holds the secret of that client, if it has one.",
	"mcp.NAME.oauth_port":              "The port of that client's redirect address, `http://127.0.0.1:PORT/callback`. Unset, any free one.",

	"wrap.NAME.hosts":     "Hosts that the program of this name reaches under `efr wrap` with no question.",
	"wrap.NAME.variables": "Secret-like variables that it keeps, such as its API key. A trailing `*` matches any end of a name.",
	"wrap.NAME.state":     "Its own files and folders. It works on a private copy of them, which lasts from run to run for each project.",
	"wrap.NAME.keep":      "Paths that it really writes. A file inside a `state` folder, such as its login, is kept the same on both sides.",

	"hooks[].event":   "When the hook runs. The first two decide a call; the others check the agent's work, in the sandbox.",
	"hooks[].command": "Its program and arguments.",
	"hooks[].tools":   "The tools that it sees. Unset, all.",
	"hooks[].timeout": "How long it may take. Unset, 10 seconds, or 10 minutes for `after_call` and `turn_end`.",

	"guardrails[].name":    "The name in its verdicts.",
	"guardrails[].stage":   "What it checks: your prompt, the model's answer, a call's input or a call's result.",
	"guardrails[].pattern": "It trips when this RE2 pattern matches.",
	"guardrails[].command": "Or it trips when this program says so.",
	"guardrails[].on_fail": "What happens when it trips. Unset, `block`.",
	"guardrails[].tools":   "The tools that it checks. Unset, all.",
	"guardrails[].timeout": "How long its command may take. Unset, 10 seconds.",
}
