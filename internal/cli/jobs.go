package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"

	efrv1 "github.com/efr-dev/efr/api/efr/v1"
	"github.com/efr-dev/efr/internal/cli/view"
)

func newJobsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "jobs", Short: "List the agent's background jobs", Args: cobra.NoArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := dial(a, efrv1.NewRunServiceClient)
		if err != nil {
			return err
		}
		list, err := client.ListJobs(cmd.Context(), &efrv1.ListJobsRequest{})
		if err != nil {
			return err
		}
		objects, rows := []view.Object{}, [][]string{{"ID", "STATUS", "STARTED", "OPEN AT", "LINE"}}
		for _, job := range list.Jobs {
			objects = append(objects, view.ObjectOf(job))
			rows = append(rows, []string{strconv.FormatInt(job.Id, 10), job.Status, moment(job.Started.AsTime()), strings.Join(job.Urls, " "), job.Line})
		}
		switch {
		case *asJSON:
			return a.printJSON(objects)
		case len(objects) == 0:
			a.printf("No job has been started.\n")
			return nil
		}
		return a.printTable(rows)
	}
	cmd.AddCommand(
		newJobCommand(a, "logs ID", "Print a job's output", efrv1.RunServiceClient.GetJob, func(job *efrv1.Job) {
			a.printf("%s\n", strings.TrimRight(job.Output, "\n"))
		}),
		newJobCommand(a, "stop ID", "End a job with all its processes", efrv1.RunServiceClient.StopJob, func(job *efrv1.Job) {
			a.printf("job %d: %s\n", job.Id, job.Status)
		}))
	return cmd
}

type jobCall func(efrv1.RunServiceClient, context.Context, *efrv1.JobRequest, ...grpc.CallOption) (*efrv1.Job, error)

func newJobCommand(a *app, use, short string, call jobCall, show func(*efrv1.Job)) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return usagef("%q is no job's number; efr jobs lists them", args[0])
		}
		client, err := dial(a, efrv1.NewRunServiceClient)
		if err != nil {
			return err
		}
		job, err := call(client, cmd.Context(), &efrv1.JobRequest{Id: id})
		if err == nil {
			show(job)
		}
		return err
	}}
}
