package programs

import (
	"strings"

	"github.com/efr-dev/efr/internal/catalog"
	"github.com/efr-dev/efr/internal/rules"
)

// packagePrograms adds to the catalog's tools what cautious runs unasked, which only this package's rows can say.
func packagePrograms() []Row {
	return append(rowsOf(catalog.Languages),
		Row{Names: "gofmt", Is: ReadOnly, Options: "-w! -r= -cpuprofile=write", Operands: "search*", Then: "gofmt"},
		Row{Names: "dpkg", Is: ReadOnly, Operands: "path*", Then: "dpkg", Only: "with -l, -L, -s, -S or -p"},
		Row{Names: "dpkg-query", Is: ReadOnly},
		Row{Names: "apt-cache", Is: ReadOnly, Options: "-o,--option=code! -c,--config-file=code! -p,--pkg-cache,-s,--src-cache=write!", Only: "but for gencaches", Then: "apt-cache"},
	)
}

// verbsOf holds the subcommands of the catalog's tools that have rows of their own.
var verbsOf = map[string][]Row{"go": {
	{Names: "version", Is: ReadOnly, Operands: "read*"},
	{Names: "doc", Is: ReadOnly, Options: "-http,--http!"},
	{Names: "env", Is: ReadOnly, Options: "-w,--w,-u,--u!"},
	{Names: "build test", Options: "-o=append -run,-bench,-tags,-ldflags,-gcflags,-timeout,-count= -coverprofile=write"},
}}

// rowsOf makes a row of each tool whose command line the catalog describes.
func rowsOf(tools []catalog.Tool) (rows []Row) {
	for _, tool := range tools {
		c := tool.Commands
		if c == nil {
			continue
		}
		row := Row{
			Names: strings.Join(tool.Programs, " "), Options: c.Options, Operands: c.Operands, Then: StepName(c.Then), Raw: c.Raw,
			Does: effectsOf(c.Always), Verbs: verbsOf[tool.Programs[0]],
		}
		for _, form := range c.Forms {
			row.Signs = append(row.Signs, Sign{form.Spellings, effectsOf(form.Does)})
		}
		rows = append(rows, row)
	}
	return rows
}

var effectOf = map[catalog.Action]rules.Kind{
	catalog.UsesLogin: rules.Login, catalog.Uploads: rules.Upload, catalog.Publishes: rules.Publish, catalog.DeletesRemotely: rules.RemoteDelete,
	catalog.InstallsPackages: rules.Install, catalog.UsesContainers: rules.Container, catalog.OutlivesTurn: rules.Outlive,
}

func effectsOf(actions []catalog.Action) (kinds []rules.Kind) {
	for _, action := range actions {
		kinds = append(kinds, effectOf[action])
	}
	return kinds
}
