package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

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
	attach := newJobCommand(a, "attach ID", "See a job's screen and type into it; Ctrl+] leaves",
		func(ctx context.Context, _ efrv1.RunServiceClient, request *efrv1.JobRequest) error {
			return a.attachJob(ctx, request.Id)
		})
	cmd.AddCommand(newJobLogs(a), attach, newJobCommand(a, "stop ID", "End a job with all its processes",
		func(ctx context.Context, client efrv1.RunServiceClient, request *efrv1.JobRequest) error {
			job, err := client.StopJob(ctx, request)
			if err == nil {
				a.printf("job %d: %s\n", job.Id, job.Status)
			}
			return err
		}))
	return cmd
}

func newJobLogs(a *app) *cobra.Command {
	var follow bool
	cmd := newJobCommand(a, "logs ID", "Print a job's output", func(ctx context.Context, client efrv1.RunServiceClient, request *efrv1.JobRequest) error {
		if !follow {
			job, err := client.GetJob(ctx, request)
			if err == nil {
				a.printf("%s\n", strings.TrimRight(job.Output, "\n"))
			}
			return err
		}
		stream, err := client.FollowJob(ctx, request)
		if err != nil {
			return err
		}
		for part, err := range received(stream) {
			if err != nil {
				return err
			}
			a.printf("%s", part.Output)
		}
		return nil
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the job ends")
	return cmd
}

func newJobCommand(a *app, use, short string, run func(context.Context, efrv1.RunServiceClient, *efrv1.JobRequest) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			return usagef("%q is no job's number; efr jobs lists them", args[0])
		}
		client, err := dial(a, efrv1.NewRunServiceClient)
		if err != nil {
			return err
		}
		return run(cmd.Context(), client, &efrv1.JobRequest{Id: id})
	}}
}
