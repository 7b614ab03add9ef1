package programs

import "github.com/efr-dev/efr/internal/rules"

var (
	destroys = does(rules.RemoteDelete)
	uploads  = does(rules.Upload)
)

// deleteVerbs are the words by which most cloud tools delete.
const deleteVerbs = "delete|destroy|remove|rm|purge|terminate|drop|delete-*|terminate-*|purge-*|batch-delete*|*:destroy|*:delete|*:reset"

func cloudPrograms() []Row {
	return []Row{
		{Names: "docker podman nerdctl docker-compose podman-compose", Then: "container",
			Options: "-H,--host= --context= --project-name= --profile= --env-file=read", Signs: []Sign{
				{"volume rm|remove|prune; system reset; system prune --volumes; compose down|rm -v|--volumes; down|rm -v|--volumes; container rm -v|--volumes; stack|service|secret rm", destroys},
				{"push; image|compose|manifest push; --push", publishes},
			}},
		{Names: "lxc incus ctr crictl buildah kind minikube k3d distrobox toolbox virsh vagrant", Does: does(rules.Container), Signs: []Sign{{"… delete|destroy|undefine|vol-delete", destroys}}},
		{Names: "kubectl oc", Options: "-n,--namespace= --context= --kubeconfig=read -f,--filename=path -l,--selector= -o,--output= -c,--container=", Then: "kubectl", Signs: []Sign{
			{"--dry-run", logsIn},
			{"kustomize|completion; version --client", nil}, {"delete|drain; apply --prune; replace --force", destroys},
			{"apply|create|replace|patch|edit|scale|set|cp|rollout|label|annotate|exec|run", uploads}, {"*", logsIn},
		}},
		{Names: "helm", Options: "-n,--namespace= --kube-context= -f,--values=path", Signs: []Sign{
			{"--dry-run", logsIn}, {"uninstall|delete|del|un", destroys}, {"push", publishes}, {"install|upgrade|rollback", uploads}, {"list|ls|status|get|history|test", logsIn},
		}},
		{Names: "terraform tofu terragrunt", Options: "-chdir=path", Signs: []Sign{
			{"destroy; apply -destroy|--destroy; run-all|run destroy; state rm; workspace delete", destroys}, {"apply|import; run-all apply; state push|mv", uploads}, {"plan|refresh|output|state|login", logsIn},
		}},
		{Names: "pulumi cdk cdktf sam serverless sls sst", Signs: []Sign{{"destroy|down|delete|remove; stack rm", destroys}, {"up|deploy", uploads}, {"preview|refresh|diff|login", logsIn}}},
		{Names: "aws", Options: "--profile= --region= --endpoint-url= --output= --query=", Then: "bucketCopy", Signs: []Sign{
			{"… help", nil}, {"--dryrun|--dry-run", logsIn}, {"s3 rm|rb; s3 sync --delete; * delete*|terminate-*|purge-*|batch-delete*|deregister-*|schedule-key-deletion", destroys},
			{"s3 cp|sync|mv; * put-*|create-*|update-*|deploy|upload-*|run-*", uploads}, {"*", logsIn},
		}},
		{Names: "gcloud gsutil bq az doctl hcloud linode-cli oci eksctl openstack s3cmd fly flyctl heroku railway vault", Then: "bucketCopy", Signs: []Sign{
			{"… " + deleteVerbs + "|rb|del; … rsync|sync -d|--delete-unmatched-destination-objects|--delete-removed", destroys}, {"… deploy|cp|rsync|put|up|upload*|create", uploads}, {"*", logsIn},
		}},
		{Names: "vercel netlify wrangler firebase supabase", Signs: []Sign{
			{"… " + deleteVerbs + "; db reset --linked", destroys}, {"deploy|publish; * deploy|push; --prod", uploads}, {"login|whoami", logsIn},
		}},
		{Names: "rclone", Then: "bucketCopy", Signs: []Sign{{"delete|deletefile|purge|rmdir|rmdirs|sync|cleanup", destroys}, {"copy|copyto|move|moveto|rcat", uploads}, {"*", logsIn}}},
		{Names: "restic borg", Signs: []Sign{{"forget|prune|delete", destroys}}},
		{Names: "ansible ansible-playbook", Signs: []Sign{{"--syntax-check", nil}, {"*", does(rules.Upload, rules.Login)}}},
		{Names: "gh glab", Then: "forge", Options: `-R,--repo= -t,--title= -b,--body= -F,--body-file,--notes-file,--field=path -f,--raw-field= --input=read -X,--method= -H,--header,--head=
			-B,--base= -l,--label= -q,--jq= --json= -n,--notes= -L,--limit= -m,--message= -d,--description=? --hostname= --add-label= --remove-label=
			--add-reviewer= --remove-reviewer= --add-assignee= --remove-assignee= --add-project= --remove-project= --milestone= --subject=
			--match-head-commit= --reason= --ref= --color=`, Signs: []Sign{
			{"help|completion|version", nil},
			{"repo|release|secret|variable|gist|issue|run|cache|codespace|project|ssh-key|gpg-key delete|delete-asset; label delete; pr merge|close -d|--delete-branch", destroys},
			{"release create|upload|edit; repo edit --visibility; repo sync --force; repo create --public; gist create --public|-p", publishes},
			{"issue develop -l|--list", logsIn},
			{"* create|comment|edit|merge|close|reopen|review|ready|set|add|fork|sync|rename|archive|rerun|cancel|note|approve|update; workflow run", uploads},
			{"* update-branch|revert|lock|unlock|pin|unpin|develop|transfer|unarchive|enable|disable|item-add|item-create|item-edit|item-archive", uploads},
			{"*", logsIn},
		}},
		{Names: "dropdb dropuser pg_dropcluster", Does: destroys},
		{Names: "mysqladmin mariadb-admin", Signs: []Sign{{"… drop", destroys}}},
		{Names: "psql mysql mariadb mongosh mongo clickhouse-client clickhouse cqlsh sqlcmd cockroach redis-cli valkey-cli", Then: "database"},
		{Names: "prisma", Signs: []Sign{{"migrate reset; db push --force-reset|--accept-data-loss", destroys}}},
		{Names: "rails rake", Signs: []Sign{{"… db:drop|db:drop:*|db:reset|db:purge|db:migrate:reset", destroys}}},
		{Names: "zfs zpool btrfs", Signs: []Sign{{"destroy; subvolume delete", destroys}}},
		{Names: "lvremove vgremove pvremove", Does: destroys},
	}
}
