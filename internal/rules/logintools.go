package rules

import (
	"slices"
	"strings"
)

// LoginTool is a program that reads its own login, so that efr cannot lend it.
type LoginTool struct {
	// Files are spelled as the table of places spells its secrets.
	Files []string
	// Variables are the names that carry the login; a final "*" stands for any rest.
	Variables []string
	// Hosts are its service's. The servers that its files and variables name are added to them.
	Hosts []string
	// RunsProjectCode says that it runs plugins, scripts or a config of the directory that it starts in.
	RunsProjectCode bool
	// Diverts lists the options that hand its login to another server, or to other code.
	Diverts []string
}

type loginRow struct {
	programs, files, variables, hosts, diverts string
	runsProjectCode                            bool
}

const (
	awsFiles, awsVariables, awsHosts = "~/.aws $AWS_SHARED_CREDENTIALS_FILE", "AWS_*", "*.amazonaws.com *.api.aws *.awsapps.com *.signin.aws.amazon.com"

	googleFiles     = "$XDG_CONFIG_HOME/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS ~/.boto"
	googleVariables = "CLOUDSDK_* GOOGLE_*"
	googleHosts     = "*.googleapis.com accounts.google.com"

	azureFiles, azureVariables = "$AZURE_CONFIG_DIR", "AZURE_* ARM_*"
	azureHosts                 = "*.azure.com *.azure.net *.microsoftonline.com graph.microsoft.com *.core.windows.net"

	// A cluster's login often is a program that asks one of the clouds for a token.
	clusterFiles = "~/.kube $KUBECONFIG ~/.minikube"
	clusterFlags = "--kubeconfig --server -s --kuberc --kube-apiserver --post-renderer --enable-alpha-plugins --enable-exec --enable-helm"

	cloudFiles     = awsFiles + " " + googleFiles + " " + azureFiles
	cloudVariables = awsVariables + " " + googleVariables + " " + azureVariables
	cloudHosts     = awsHosts + " " + googleHosts + " " + azureHosts
)

// loginRows name no package registry: those are the ones that the user's package managers name.
var loginRows = []loginRow{
	{programs: "aws eksctl", files: awsFiles, variables: awsVariables, hosts: awsHosts, diverts: "--endpoint-url"},
	{programs: "s3cmd", files: "~/.s3cfg", variables: awsVariables, hosts: awsHosts, diverts: "--host --host-bucket --config -c"},
	{programs: "gcloud gsutil bq", files: googleFiles, variables: googleVariables, hosts: googleHosts, diverts: "--flags-file --log-http --api -o -D"},
	{programs: "az", files: azureFiles, variables: azureVariables, hosts: azureHosts, diverts: "--url --uri -u --source"},
	{programs: "kubectl oc", files: clusterFiles, diverts: clusterFlags},
	{programs: "helm", files: clusterFiles + " $XDG_CONFIG_HOME/helm/registry $XDG_CONFIG_HOME/helm/repositories.yaml", variables: "HELM_*", diverts: clusterFlags},
	{programs: "doctl", files: "$XDG_CONFIG_HOME/doctl", variables: "DIGITALOCEAN_*", hosts: "*.digitalocean.com", diverts: "--api-url -u --config -c --trace"},
	{programs: "hcloud", files: "$XDG_CONFIG_HOME/hcloud", variables: "HCLOUD_*", hosts: "*.hetzner.cloud *.hetzner.com", diverts: "--endpoint --config"},
	{programs: "oci", files: "~/.oci", variables: "OCI_*", hosts: "*.oraclecloud.com", diverts: "--endpoint --config-file --cli-rc-file"},
	{programs: "fly flyctl", files: "~/.fly", variables: "FLY_*", hosts: "*.fly.io *.machines.dev"},
	{programs: "vault", files: "~/.vault-token", variables: "VAULT_*", diverts: "-address -agent-address -output-curl-string"},
	{programs: "rclone", files: "$XDG_CONFIG_HOME/rclone", variables: "RCLONE_*", diverts: "--config --password-command --dump --metadata-mapper --sftp-ssh"},
	{programs: "glab", files: "$XDG_CONFIG_HOME/glab-cli", variables: "GITLAB_*", hosts: "gitlab.com", runsProjectCode: true},
	{programs: "gh", files: "$XDG_CONFIG_HOME/gh/hosts.yml $GH_CONFIG_DIR/hosts.yml", variables: "GH_* GITHUB_TOKEN", runsProjectCode: true},
	{programs: "heroku", files: "~/.netrc", variables: "HEROKU_*", hosts: "*.heroku.com", runsProjectCode: true},
	{programs: "railway", files: "~/.railway/config.json", variables: "RAILWAY_*", hosts: "*.railway.com *.railway.app", runsProjectCode: true},
	{programs: "linode-cli", files: "$XDG_CONFIG_HOME/linode-cli", variables: "LINODE_*", hosts: "*.linode.com *.linodeobjects.com"},
	{programs: "openstack", files: "$XDG_CONFIG_HOME/openstack", variables: "OS_*", runsProjectCode: true},
	{programs: "stripe", files: "$XDG_CONFIG_HOME/stripe", variables: "STRIPE_*", hosts: "*.stripe.com", diverts: "--api-base --config"},

	{
		programs: "terraform tofu terragrunt", runsProjectCode: true, hosts: cloudHosts + " app.terraform.io",
		files: cloudFiles + " " + clusterFiles + " ~/.terraformrc ~/.terraform.d/credentials.tfrc.json", variables: cloudVariables + " TF_*",
	},
	{
		programs: "pulumi", runsProjectCode: true, hosts: cloudHosts + " *.pulumi.com",
		files: cloudFiles + " " + clusterFiles + " ~/.pulumi/credentials.json", variables: cloudVariables + " PULUMI_*",
	},
	{programs: "cdk cdktf sam serverless sls sst", files: awsFiles, variables: awsVariables, hosts: awsHosts, runsProjectCode: true},
	{programs: "vercel", files: "$XDG_DATA_HOME/com.vercel.cli", variables: "VERCEL_*", hosts: "vercel.com *.vercel.com", runsProjectCode: true},
	{programs: "netlify", files: "$XDG_CONFIG_HOME/netlify ~/.netlify/config.json", variables: "NETLIFY_*", hosts: "*.netlify.com", runsProjectCode: true},
	{programs: "wrangler", files: "$XDG_CONFIG_HOME/.wrangler ~/.wrangler/config", variables: "CLOUDFLARE_*", hosts: "*.cloudflare.com", runsProjectCode: true},
	{programs: "firebase", files: "$XDG_CONFIG_HOME/configstore/firebase-tools.json", variables: "FIREBASE_*", hosts: googleHosts, runsProjectCode: true},
	{programs: "supabase", files: "~/.supabase/access-token", variables: "SUPABASE_*", hosts: "*.supabase.com *.supabase.co", runsProjectCode: true},

	{programs: "npm pnpm yarn bun", files: "~/.npmrc $NPM_CONFIG_USERCONFIG ~/.yarnrc.yml $XDG_CONFIG_HOME/pnpm/rc $XDG_CONFIG_HOME/pnpm/auth.ini ~/.bunfig.toml", variables: "NPM_TOKEN NODE_AUTH_TOKEN YARN_NPM_AUTH_TOKEN", runsProjectCode: true},
	{programs: "cargo", files: "$CARGO_HOME/credentials $CARGO_HOME/credentials.toml", variables: "CARGO_REGISTR*", runsProjectCode: true},
	{
		programs: "twine uv poetry hatch flit pdm", runsProjectCode: true,
		files: "~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml $XDG_DATA_HOME/uv/credentials", variables: "TWINE_* UV_PUBLISH_* POETRY_* HATCH_INDEX_* FLIT_* PDM_PUBLISH_*",
	},
	{programs: "gem", files: "~/.gem/credentials $XDG_DATA_HOME/gem/credentials", variables: "GEM_HOST_*", runsProjectCode: true},
	{programs: "mvn mvnw gradle gradlew", files: "~/.m2/settings.xml ~/.m2/settings-security.xml ~/.gradle/gradle.properties", runsProjectCode: true},
}

// loginWords are the parts of a subcommand which say that it deals in a login or a secret, in any tool.
var loginWords = setOf(`token tokens credential credentials password passwords secret secrets key keys apikey kubeconfig
	assume federation sas rbac login configure decrypt decryption`)

// namingVerbs start the subcommands that tell or remove what there is, and show no value.
var namingVerbs = setOf("describe delete")

// mintsLogin reports whether a tool's words may have it print or make a login. It goes by what a subcommand is
// called, since the clouds have thousands, and a wrong guess costs only a question.
func mintsLogin(words []string) bool {
	for _, word := range words {
		// A value such as a path or an address is no subcommand, and neither is an option that only picks an object.
		isValue := strings.ContainsAny(word, "/.=") && !strings.HasPrefix(word, "secret")
		if isValue || word == "--key" {
			continue
		}
		parts := strings.FieldsFunc(strings.ToLower(word), func(r rune) bool { return strings.ContainsRune("-_:,/", r) })
		if len(parts) > 1 && namingVerbs[parts[0]] {
			continue
		}
		if slices.ContainsFunc(parts, func(part string) bool { return loginWords[part] }) {
			return true
		}
	}
	return false
}

var makesLogin = &reservation{name: "prints or makes a login", why: "it may print or make a login or a secret"}

// LoginTools holds the tools whose login files a grant can open, by the name of their program.
var LoginTools = func() map[string]LoginTool {
	tools := map[string]LoginTool{}
	for _, row := range loginRows {
		for program := range strings.FieldsSeq(row.programs) {
			tools[program] = LoginTool{
				Files: strings.Fields(row.files), Variables: strings.Fields(row.variables), Hosts: strings.Fields(row.hosts),
				RunsProjectCode: row.runsProjectCode, Diverts: strings.Fields(row.diverts),
			}
		}
	}
	return tools
}()
