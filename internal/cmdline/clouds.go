package cmdline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/efr-dev/efr/internal/rules"
)

var (
	destroys = does(rules.RemoteDelete)
	uploads  = does(rules.Upload)
)

// deleteVerbs are the words by which most cloud tools delete.
const deleteVerbs = "delete|destroy|remove|rm|purge|terminate|drop|delete-*|terminate-*|purge-*|batch-delete*|*:destroy|*:delete|*:reset"

func cloudPrograms() []program {
	return []program{
		{names: "docker podman nerdctl docker-compose podman-compose", then: container,
			options: "-H,--host= --context= --project-name= --profile= --env-file=read", signs: []sign{
				{"volume rm|remove|prune; system reset; system prune --volumes; compose down|rm -v|--volumes; down|rm -v|--volumes; container rm -v|--volumes; stack|service|secret rm", destroys},
				{"push; image|compose|manifest push; --push", publishes},
			}},
		{names: "lxc incus ctr crictl buildah kind minikube k3d distrobox toolbox virsh vagrant", does: does(rules.Container), signs: []sign{{"… delete|destroy|undefine|vol-delete", destroys}}},
		{names: "kubectl oc", options: "-n,--namespace= --context= --kubeconfig=read -f,--filename=path -l,--selector= -o,--output= -c,--container=", then: kubectl, signs: []sign{
			{"--dry-run", logsIn},
			{"kustomize|completion; version --client", nil}, {"delete|drain; apply --prune; replace --force", destroys},
			{"apply|create|replace|patch|edit|scale|set|cp|rollout|label|annotate|exec|run", uploads}, {"*", logsIn},
		}},
		{names: "helm", options: "-n,--namespace= --kube-context= -f,--values=path", signs: []sign{
			{"--dry-run", logsIn}, {"uninstall|delete|del|un", destroys}, {"push", publishes}, {"install|upgrade|rollback", uploads}, {"list|ls|status|get|history|test", logsIn},
		}},
		{names: "terraform tofu terragrunt", options: "-chdir=path", signs: []sign{
			{"destroy; apply -destroy|--destroy; run-all|run destroy; state rm; workspace delete", destroys}, {"apply|import; run-all apply; state push|mv", uploads}, {"plan|refresh|output|state|login", logsIn},
		}},
		{names: "pulumi cdk cdktf sam serverless sls sst", signs: []sign{{"destroy|down|delete|remove; stack rm", destroys}, {"up|deploy", uploads}, {"preview|refresh|diff|login", logsIn}}},
		{names: "aws", options: "--profile= --region= --endpoint-url= --output= --query=", then: bucketCopy, signs: []sign{
			{"… help", nil}, {"--dryrun|--dry-run", logsIn}, {"s3 rm|rb; s3 sync --delete; * delete*|terminate-*|purge-*|batch-delete*|deregister-*|schedule-key-deletion", destroys},
			{"s3 cp|sync|mv; * put-*|create-*|update-*|deploy|upload-*|run-*", uploads}, {"*", logsIn},
		}},
		{names: "gcloud gsutil bq az doctl hcloud linode-cli oci eksctl openstack s3cmd fly flyctl heroku railway vault", then: bucketCopy, signs: []sign{
			{"… " + deleteVerbs + "|rb|del; … rsync|sync -d|--delete-unmatched-destination-objects|--delete-removed", destroys}, {"… deploy|cp|rsync|put|up|upload*|create", uploads}, {"*", logsIn},
		}},
		{names: "vercel netlify wrangler firebase supabase", signs: []sign{
			{"… " + deleteVerbs + "; db reset --linked", destroys}, {"deploy|publish; * deploy|push; --prod", uploads}, {"login|whoami", logsIn},
		}},
		{names: "rclone", then: bucketCopy, signs: []sign{{"delete|deletefile|purge|rmdir|rmdirs|sync|cleanup", destroys}, {"copy|copyto|move|moveto|rcat", uploads}, {"*", logsIn}}},
		{names: "restic borg", signs: []sign{{"forget|prune|delete", destroys}}},
		{names: "ansible ansible-playbook", signs: []sign{{"--syntax-check", nil}, {"*", does(rules.Upload, rules.Login)}}},
		{names: "gh glab", then: forge, options: `-R,--repo= -t,--title= -b,--body= -F,--body-file,--notes-file,--field=path -f,--raw-field= --input=read -X,--method= -H,--header,--head=
			-B,--base= -l,--label= -q,--jq= --json= -n,--notes= -L,--limit= -m,--message= -d,--description=?`, signs: []sign{
			{"help|completion|version", nil},
			{"repo|release|secret|variable|gist|issue|run|cache|codespace|project|ssh-key|gpg-key delete|delete-asset", destroys},
			{"release create|upload|edit; repo edit --visibility; repo sync --force; repo create --public; gist create --public|-p", publishes},
			{"* create|comment|edit|merge|close|reopen|review|ready|set|add|fork|sync|rename|archive|rerun|cancel|note|approve|update; workflow run", uploads},
			{"*", logsIn},
		}},
		{names: "dropdb dropuser pg_dropcluster", does: destroys},
		{names: "mysqladmin mariadb-admin", signs: []sign{{"… drop", destroys}}},
		{names: "psql mysql mariadb mongosh mongo clickhouse-client clickhouse cqlsh sqlcmd cockroach redis-cli valkey-cli", then: database},
		{names: "prisma", signs: []sign{{"migrate reset; db push --force-reset|--accept-data-loss", destroys}}},
		{names: "rails rake", signs: []sign{{"… db:drop|db:drop:*|db:reset|db:purge|db:migrate:reset", destroys}}},
		{names: "zfs zpool btrfs", signs: []sign{{"destroy; subvolume delete", destroys}}},
		{names: "lvremove vgremove pvremove", does: destroys},
	}
}

func kubectl(in *invocation) {
	printsToken("config view --raw|--flatten", "/.kube/config")(in)
	execsThere(in)
}

// engineSocket returns the socket of the engine that docker would ask, or "" if it is reached in another way.
func (in *invocation) engineSocket() string {
	host, _ := in.variable(&in.at, "DOCKER_HOST")
	if path, isSocket := strings.CutPrefix(cmp.Or(strings.Join(host, ""), "unix:///var/run/docker.sock"), "unix://"); isSocket && known(path) {
		return in.physical(path)
	}
	return ""
}

func container(in *invocation) {
	if socket := in.engineSocket(); strings.HasSuffix(socket, "/docker.sock") && rules.OnlyInquires(append([]string{in.command.Program}, in.args...)) {
		in.add(rules.Effect{Kind: rules.Socket, Part: in.part, Command: in.command, Path: socket, Implied: true})
		return
	}
	in.does(rules.Container)
	execsThere(in)
	if in.is("run|up|start|compose -d|--detach; container run -d|--detach; start") {
		in.does(rules.Detach)
	}
	// A directory that is mounted is read whole.
	for i, arg := range in.args {
		if source, _, _ := strings.Cut(strings.TrimPrefix(arg, "--volume="), ":"); i > 0 && strings.Contains(arg, ":/") && in.isFolder(source) {
			in.touch(searches, source)
		}
	}
}

// printsToken serves the forms in which a program prints the credentials that it keeps below the home.
func printsToken(forms, place string) func(*invocation) {
	return func(in *invocation) {
		if in.is(forms) {
			opensSecret(place)(in)
		}
	}
}

var cloudLogins = map[string]string{"aws": "/.aws/credentials", "az": "/.azure", "gcloud": "/.config/gcloud"}

func bucketCopy(in *invocation) {
	if place := cloudLogins[in.command.Program]; place != "" {
		printsToken("auth … print-*-token; account get-access-token; configure export-credentials", place)(in)
	}
	if at := slices.IndexFunc(in.operands, func(word string) bool { return matchesAny("cp|sync|mv|rsync|copy|move|put", word) }); at >= 0 && in.isFolder(in.operand(at+1)) {
		in.touch(searches, in.operand(at+1))
	}
}

func forge(in *invocation) {
	if in.command.Program == "gh" {
		in.ghRunsGit()
	}
	switch method := strings.ToUpper(in.last("-X")); {
	case in.is("api") && method == "DELETE":
		in.does(rules.RemoteDelete)
	case in.is("api graphql") && !in.has("--input") && !slices.ContainsFunc(in.args, mayMutate):
	case in.is("api") && sends(method), in.is("api") && method == "" && in.has("-f", "-F", "--input"):
		in.does(rules.Upload)
	case in.is("extension|ext|alias"):
		in.runsUnread("it runs or sets up other code")
	}
}

var destructiveQuery = regexp.MustCompile(`(?i)\b(drop\s+(database|schema|table|keyspace|owned|user|role)|truncate\s+\w|delete\s+from|flushall|flushdb)|\.(dropDatabase|drop|deleteMany)\s*\(`)

func database(in *invocation) {
	if destructiveQuery.MatchString(strings.Join(in.args, " ")) || destructiveQuery.MatchString(in.input) {
		in.does(rules.RemoteDelete)
	}
}
