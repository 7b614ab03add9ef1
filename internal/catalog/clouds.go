package catalog

// The logins of the large clouds, which several tools use.
const (
	awsFiles     = "~/.aws/* $AWS_SHARED_CREDENTIALS_FILE"
	awsVariables = "AWS_*"
	awsHosts     = "*.amazonaws.com *.api.aws *.awsapps.com *.signin.aws.amazon.com"

	googleFiles     = "$XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS ~/.boto"
	googleVariables = "CLOUDSDK_* GOOGLE_*"
	googleHosts     = "*.googleapis.com accounts.google.com"

	azureFiles     = "$AZURE_CONFIG_DIR"
	azureVariables = "AZURE_* ARM_*"
	azureHosts     = "*.azure.com *.azure.net *.microsoftonline.com graph.microsoft.com *.core.windows.net"

	clusterFiles   = "~/.kube $KUBECONFIG ~/.minikube"
	clusterDiverts = "--kubeconfig --server -s --kuberc --kube-apiserver --post-renderer --enable-alpha-plugins --enable-exec --enable-helm"

	everyCloudsFiles     = awsFiles + " " + googleFiles + " " + azureFiles + " " + clusterFiles
	everyCloudsVariables = awsVariables + " " + googleVariables + " " + azureVariables
	everyCloudsHosts     = awsHosts + " " + googleHosts + " " + azureHosts
)

// deleteVerbs are the words by which most cloud tools delete.
const deleteVerbs = "delete|destroy|remove|rm|purge|terminate|drop|delete-*|terminate-*|purge-*|batch-delete*|*:destroy|*:delete|*:reset"

// The grammars that several tools share.
var (
	cloudCommands = &Commands{Then: "bucketCopy", Forms: []Form{
		{"… " + deleteVerbs + "|rb|del; … rsync|sync -d|--delete-unmatched-destination-objects|--delete-removed", destroys},
		{"… deploy|cp|rsync|put|up|upload*|create", uploads},
		{"*", logsIn},
	}}
	hostingCommands = &Commands{Forms: []Form{
		{"… " + deleteVerbs + "; db reset --linked", destroys}, {"deploy|publish; * deploy|push; --prod", uploads}, {"login|whoami", logsIn},
	}}
	stackCommands = &Commands{Forms: []Form{
		{"destroy|down|delete|remove; stack rm", destroys}, {"up|deploy", uploads}, {"preview|refresh|diff|login", logsIn},
	}}
	machineCommands = &Commands{Always: containers, Forms: []Form{{"… delete|destroy|undefine|vol-delete", destroys}}}
	forgeCommands   = &Commands{
		Then: "forge",
		Options: `-R,--repo= -t,--title= -b,--body= -F,--body-file,--notes-file,--field=path -f,--raw-field= --input=read -X,--method= -H,--header,--head=
			-B,--base= -l,--label= -q,--jq= --json= -n,--notes= -L,--limit= -m,--message= -d,--description=? --hostname= --add-label= --remove-label=
			--add-reviewer= --remove-reviewer= --add-assignee= --remove-assignee= --add-project= --remove-project= --milestone= --subject=
			--match-head-commit= --reason= --ref= --color=`,
		Forms: []Form{
			{"help|completion|version", nil},
			{"repo|release|secret|variable|gist|issue|run|cache|codespace|project|ssh-key|gpg-key delete|delete-asset; label delete; pr merge|close -d|--delete-branch", destroys},
			{"release create|upload|edit; repo edit --visibility; repo sync --force; repo create --public; gist create --public|-p", publishes},
			{"issue develop -l|--list", logsIn},
			{"* create|comment|edit|merge|close|reopen|review|ready|set|add|fork|sync|rename|archive|rerun|cancel|note|approve|update; workflow run", uploads},
			{"* update-branch|revert|lock|unlock|pin|unpin|develop|transfer|unarchive|enable|disable|item-add|item-create|item-edit|item-archive", uploads},
			{"*", logsIn},
		},
	}
)

// Clouds lists the tools for clouds, clusters, containers, forges and databases.
var Clouds = []Tool{
	{
		Programs: words("aws"),
		Commands: &Commands{Options: "--profile= --region= --endpoint-url= --output= --query=", Then: "bucketCopy", Forms: []Form{
			{"… help", nil}, {"--dryrun|--dry-run", logsIn},
			{"s3 rm|rb; s3 sync --delete; * delete*|terminate-*|purge-*|batch-delete*|deregister-*|schedule-key-deletion", destroys},
			{"s3 cp|sync|mv; * put-*|create-*|update-*|deploy|upload-*|run-*", uploads}, {"*", logsIn},
		}},
		Login: &Login{
			Files: words(awsFiles), Variables: words(awsVariables), Hosts: words(awsHosts), Diverts: words("--endpoint-url"),
			Plugins: words("aws aws-iam-authenticator"), PrintedBy: "configure export-credentials", PrintedFrom: "/.aws/credentials",
		},
	},
	{Programs: words("eksctl"), Commands: cloudCommands, Login: &Login{
		Files: words(awsFiles), Variables: words(awsVariables), Hosts: words(awsHosts), Diverts: words("--endpoint-url"),
	}},
	{Programs: words("s3cmd"), Commands: cloudCommands, Login: &Login{
		Files: words("~/.s3cfg"), Variables: words(awsVariables), Hosts: words(awsHosts), Diverts: words("--host --host-bucket --config -c"),
	}},
	{Programs: words("gcloud gsutil bq"), Commands: cloudCommands, Login: &Login{
		Files: words(googleFiles), Variables: words(googleVariables), Hosts: words(googleHosts), Diverts: words("--flags-file --log-http --api -o -D"),
		Plugins: words("gcloud gke-gcloud-auth-plugin"), PrintedBy: "auth … print-*-token", PrintedFrom: "/.config/gcloud",
	}},
	{Programs: words("az"), Commands: cloudCommands, Folders: map[string]string{"AZURE_CONFIG_DIR": "/.azure"}, Login: &Login{
		Files: words(azureFiles), Variables: words(azureVariables), Hosts: words(azureHosts), Diverts: words("--url --uri -u --source"),
		Plugins: words("az kubelogin"), PrintedBy: "account get-access-token", PrintedFrom: "/.azure",
	}},
	{Programs: words("doctl"), Commands: cloudCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/doctl"), Variables: words("DIGITALOCEAN_*"), Hosts: words("*.digitalocean.com"),
		Diverts: words("--api-url -u --config -c --trace"), Plugins: words("doctl"),
	}},
	{Programs: words("hcloud"), Commands: cloudCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/hcloud"), Variables: words("HCLOUD_*"), Hosts: words("*.hetzner.cloud *.hetzner.com"), Diverts: words("--endpoint --config"),
	}},
	{Programs: words("oci"), Commands: cloudCommands, Login: &Login{
		Files: words("~/.oci"), Variables: words("OCI_*"), Hosts: words("*.oraclecloud.com"), Diverts: words("--endpoint --config-file --cli-rc-file"), Plugins: words("oci"),
	}},
	{Programs: words("fly flyctl"), Commands: cloudCommands, Login: &Login{Files: words("~/.fly"), Variables: words("FLY_*"), Hosts: words("*.fly.io *.machines.dev")}},
	{Programs: words("vault"), Commands: cloudCommands, Login: &Login{
		Files: words("~/.vault-token"), Variables: words("VAULT_*"), Diverts: words("-address -agent-address -output-curl-string"),
	}},
	{Programs: words("heroku"), Commands: cloudCommands, Login: &Login{
		Files: words("~/.netrc"), Variables: words("HEROKU_*"), Hosts: words("*.heroku.com"), RunsProjectCode: true,
	}},
	{Programs: words("railway"), Commands: cloudCommands, Login: &Login{
		Files: words("~/.railway/config.json"), Variables: words("RAILWAY_*"), Hosts: words("*.railway.com *.railway.app"), RunsProjectCode: true,
	}},
	{Programs: words("linode-cli"), Commands: cloudCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/linode-cli"), Variables: words("LINODE_*"), Hosts: words("*.linode.com *.linodeobjects.com"),
	}},
	{Programs: words("openstack"), Commands: cloudCommands, Login: &Login{Files: words("$XDG_CONFIG_HOME/openstack"), Variables: words("OS_*"), RunsProjectCode: true}},
	{Programs: words("stripe"), Commands: cloudCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/stripe"), Variables: words("STRIPE_*"), Hosts: words("*.stripe.com"), Diverts: words("--api-base --config"),
	}},
	{
		Programs: words("rclone"),
		Commands: &Commands{Then: "bucketCopy", Forms: []Form{
			{"delete|deletefile|purge|rmdir|rmdirs|sync|cleanup", destroys}, {"copy|copyto|move|moveto|rcat", uploads}, {"*", logsIn},
		}},
		Login: &Login{
			Files: words("$XDG_CONFIG_HOME/rclone"), Variables: words("RCLONE_*"), Diverts: words("--config --password-command --dump --metadata-mapper --sftp-ssh"),
		},
	},

	// Tools that deploy a project, and run its code.
	{
		Programs: words("terraform tofu terragrunt"),
		Commands: &Commands{Options: "-chdir=path", Forms: []Form{
			{"destroy; apply -destroy|--destroy; run-all|run destroy; state rm; workspace delete", destroys},
			{"apply|import; run-all apply; state push|mv", uploads}, {"plan|refresh|output|state|login", logsIn},
		}},
		Login: &Login{
			Files: words(everyCloudsFiles + " ~/.terraformrc ~/.terraform.d/credentials.tfrc.json"), Variables: words(everyCloudsVariables + " TF_*"),
			Hosts: words(everyCloudsHosts + " app.terraform.io"), RunsProjectCode: true,
		},
	},
	{Programs: words("pulumi"), Commands: stackCommands, Login: &Login{
		Files: words(everyCloudsFiles + " ~/.pulumi/credentials.json"), Variables: words(everyCloudsVariables + " PULUMI_*"),
		Hosts: words(everyCloudsHosts + " *.pulumi.com"), RunsProjectCode: true,
	}},
	{Programs: words("cdk cdktf sam serverless sls sst"), Commands: stackCommands, Login: &Login{
		Files: words(awsFiles), Variables: words(awsVariables), Hosts: words(awsHosts), RunsProjectCode: true,
	}},
	{Programs: words("vercel"), Commands: hostingCommands, Login: &Login{
		Files: words("$XDG_DATA_HOME/com.vercel.cli"), Variables: words("VERCEL_*"), Hosts: words("vercel.com *.vercel.com"), RunsProjectCode: true,
	}},
	{Programs: words("netlify"), Commands: hostingCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/netlify ~/.netlify/config.json"), Variables: words("NETLIFY_*"), Hosts: words("*.netlify.com"), RunsProjectCode: true,
	}},
	{Programs: words("wrangler"), Commands: hostingCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/.wrangler ~/.wrangler/config"), Variables: words("CLOUDFLARE_*"), Hosts: words("*.cloudflare.com"), RunsProjectCode: true,
	}},
	{Programs: words("firebase"), Commands: hostingCommands, Secrets: words("$XDG_CONFIG_HOME/firebase"), Login: &Login{
		Files: words("$XDG_CONFIG_HOME/configstore/firebase-tools.json"), Variables: words("FIREBASE_*"), Hosts: words(googleHosts), RunsProjectCode: true,
	}},
	{Programs: words("supabase"), Commands: hostingCommands, Login: &Login{
		Files: words("~/.supabase/access-token"), Variables: words("SUPABASE_*"), Hosts: words("*.supabase.com *.supabase.co"), RunsProjectCode: true,
	}},
	{Programs: words("ansible ansible-playbook"), Commands: &Commands{Forms: []Form{{"--syntax-check", nil}, {"*", []Action{Uploads, UsesLogin}}}}},

	// Containers and clusters.
	{
		Programs: words("docker podman nerdctl docker-compose podman-compose"),
		Commands: &Commands{Options: "-H,--host= --context= --project-name= --profile= --env-file=read", Then: "container", Forms: []Form{
			{"volume rm|remove|prune; system reset; system prune --volumes; compose down|rm -v|--volumes; down|rm -v|--volumes; container rm -v|--volumes; stack|service|secret rm", destroys},
			{"push; image|compose|manifest push; --push", publishes},
		}},
		Secrets: words("$DOCKER_CONFIG/config.json ~/.dockercfg ~/.docker/machine $XDG_CONFIG_HOME/containers/auth.json $XDG_RUNTIME_DIR/containers/auth.json"),
		Folders: map[string]string{"DOCKER_CONFIG": "/.docker"},
	},
	{Programs: words("lxc incus ctr crictl buildah kind distrobox toolbox virsh vagrant"), Commands: machineCommands},
	{
		Programs: words("minikube"), Commands: machineCommands,
		Secrets: words("~/.minikube $MINIKUBE_HOME/.minikube $MINIKUBE_HOME/ca.key $MINIKUBE_HOME/certs $MINIKUBE_HOME/profiles"),
	},
	{Programs: words("k3d"), Commands: machineCommands, Secrets: words("$XDG_CONFIG_HOME/k3d")},
	{
		Programs: words("kubectl oc"),
		Commands: &Commands{
			Options: "-n,--namespace= --context= --kubeconfig=read -f,--filename=path -l,--selector= -o,--output= -c,--container=", Then: "kubectl",
			Forms: []Form{
				{"--dry-run", logsIn}, {"kustomize|completion; version --client", nil}, {"delete|drain; apply --prune; replace --force", destroys},
				{"apply|create|replace|patch|edit|scale|set|cp|rollout|label|annotate|exec|run", uploads}, {"*", logsIn},
			},
		},
		Login: &Login{Files: words(clusterFiles), Diverts: words(clusterDiverts), PrintedBy: "config view --raw|--flatten", PrintedFrom: "/.kube/config"},
	},
	{
		Programs: words("helm"),
		Commands: &Commands{Options: "-n,--namespace= --kube-context= -f,--values=path", Forms: []Form{
			{"--dry-run", logsIn}, {"uninstall|delete|del|un", destroys}, {"push", publishes}, {"install|upgrade|rollback", uploads},
			{"list|ls|status|get|history|test", logsIn},
		}},
		Login: &Login{
			Files:     words(clusterFiles + " $XDG_CONFIG_HOME/helm/registry $XDG_CONFIG_HOME/helm/repositories.yaml"),
			Variables: words("HELM_*"), Diverts: words(clusterDiverts),
		},
	},

	// Forges. efr lends gh's login; its files are opened only to a command that prints or changes it.
	{
		Programs: words("gh"), Commands: forgeCommands,
		Login:    &Login{Files: words("$XDG_CONFIG_HOME/gh/hosts.yml $GH_CONFIG_DIR/hosts.yml"), Variables: words("GH_* GITHUB_TOKEN"), RunsProjectCode: true},
		Settings: plain("$XDG_CONFIG_HOME/gh/config.yml"), Protected: words("$XDG_CONFIG_HOME/gh/config.yml"),
	},
	{Programs: words("glab"), Commands: forgeCommands, Login: &Login{
		Files: words("$XDG_CONFIG_HOME/glab-cli"), Variables: words("GITLAB_*"), Hosts: words("gitlab.com"), RunsProjectCode: true,
	}},

	// Databases, volumes and backups.
	{Programs: words("psql"), Commands: &Commands{Then: "database"}, Secrets: words("~/.pgpass $PGPASSFILE ~/.pg_service.conf")},
	{Programs: words("mysql mariadb"), Commands: &Commands{Then: "database"}, Secrets: words("~/.my.cnf ~/.mylogin.cnf")},
	{Programs: words("mongosh mongo clickhouse-client clickhouse cqlsh sqlcmd cockroach redis-cli valkey-cli"), Commands: &Commands{Then: "database"}},
	{Programs: words("dropdb dropuser pg_dropcluster lvremove vgremove pvremove"), Commands: &Commands{Always: destroys}},
	{Programs: words("mysqladmin mariadb-admin"), Commands: &Commands{Forms: []Form{{"… drop", destroys}}}},
	{
		Programs: words("prisma"), SharedCaches: words("$XDG_CACHE_HOME/prisma"),
		Commands: &Commands{Forms: []Form{{"migrate reset; db push --force-reset|--accept-data-loss", destroys}}},
	},
	{Programs: words("rails rake"), Commands: &Commands{Forms: []Form{{"… db:drop|db:drop:*|db:reset|db:purge|db:migrate:reset", destroys}}}},
	{Programs: words("zfs zpool btrfs"), Commands: &Commands{Forms: []Form{{"destroy; subvolume delete", destroys}}}},
	{Programs: words("restic borg"), Commands: &Commands{Forms: []Form{{"forget|prune|delete", destroys}}}},

	// Of these tools efr knows only where they keep their secrets.
	{
		Programs: words("argocd cloudflared databricks dbt doppler hub kaggle ngrok scw sentry-cli snow snowsql talosctl tea mc"),
		Secrets: words(`$XDG_CONFIG_HOME/argocd/config ~/.cloudflared ~/.databrickscfg ~/.dbt/profiles.yml ~/.doppler $XDG_CONFIG_HOME/hub ~/.kaggle
			$XDG_CONFIG_HOME/ngrok $XDG_CONFIG_HOME/scw ~/.sentryclirc ~/.snowflake ~/.snowsql/config ~/.talos $XDG_CONFIG_HOME/tea ~/.mc/config.json`),
	},
}
