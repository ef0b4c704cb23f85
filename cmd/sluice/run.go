package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/project"
	"github.com/sluice-tf/sluice/internal/runner"
	"github.com/sluice-tf/sluice/steps"
	"github.com/sluice-tf/sluice/workflow"
)

// localRun is a plan of a local directory, with no forge.
type localRun struct {
	settings
	repo, branch, workflow string
	target                 project.Target
	args                   []string
	out                    io.Writer
}

func runCommand(p process) *cobra.Command {
	t := new(localRun)
	plan := &cobra.Command{
		Use:   "plan [DIR] [-- TERRAFORM-ARGS]",
		Short: "Run a workflow's setup and plan stages on a local directory",
		Long: "Run a workflow's setup and plan stages on a local directory, as the server would on a pull request.\n\n" +
			"DIR, by default the current one, is the repository's root. No hook runs, no state is moved, and the plan is not kept.",
		Example: "  sluice run plan --repo-config repos.yaml --repo github.com/acme/blue -d network ~/src/blue",
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				args, t.args = args[:dash], args[dash:]
			}
			if len(args) > 1 {
				return errors.New("give one directory; Terraform's own arguments go after --")
			}
			directory, err := filepath.Abs(strings.Join(args, ""))
			if err != nil {
				return err
			}
			repos, warnings, err := t.load(cmd.Flags(), p.environ)
			if err != nil {
				return err
			}
			for _, w := range warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", w)
			}
			t.out = cmd.OutOrStdout()
			return t.run(cmd.Context(), repos, p.environ, directory)
		},
	}
	f := plan.Flags()
	f.StringVarP(&t.target.Dir, "dir", "d", "", "the project's directory, from the repository's root")
	f.StringVarP(&t.target.Workspace, "workspace", "w", "", "the Terraform workspace")
	f.StringVarP(&t.target.Name, "project", "p", "", "the project's name in atlantis.yaml")
	f.StringVar(&t.repo, "repo", "", "the repository that the directory stands for, as host/owner/name (default local/local/DIR)")
	f.StringVar(&t.branch, "base-branch", "main", "the base branch to suppose")
	f.StringVar(&t.workflow, "workflow", "", "a server workflow to run, in place of the one that repos.yaml gives the project")
	own(f, "repo", "base-branch", "workflow")
	t.define(f, "Workflows", "Isolation", "Terraform")

	run := &cobra.Command{Use: "run", Short: "Try a workflow without a forge"}
	run.AddCommand(plan)
	return run
}

func parseRepo(id string) (forge.Repo, error) {
	host, rest, _ := strings.Cut(id, "/")
	if !strings.Contains(rest, "/") {
		return forge.Repo{}, fmt.Errorf("--repo %q: write host/owner/name", id)
	}
	return forge.NewRepo(host, rest), nil
}

func (t *localRun) run(ctx context.Context, repos *config.Server, environ []string, directory string) (err error) {
	repo, err := parseRepo(cmp.Or(t.repo, "local/local/"+filepath.Base(directory)))
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "sluice-")
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	rt, err := t.newRuntime(repos, environ, temp)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.sandbox.Close()) }()
	if warning := rt.sandbox.Warning(); warning != "" {
		fmt.Fprintln(t.out, "warning:", warning)
	}
	if err := t.provideConftest(ctx, repos, environ); err != nil && !errors.Is(err, policy.ErrNoConftest) { // a step that needs it will say so
		return err
	}
	source, err := runner.OpenDirectory(directory)
	if err != nil {
		return err
	}
	r, job := t.newRunner(rt), runner.Job{
		Config: repos, Team: repos.Teams().Of(repo.Key()),
		Pull: forge.Pull{PullRef: forge.PullRef{Repo: repo}, HeadRepo: repo, BaseBranch: t.branch, HeadBranch: "local"},
		User: getenv(environ, "USER"), Invocation: grammar.Invocation{Verb: grammar.Plan, Args: t.args},
	}
	session, err := r.OpenSandbox(job)
	if err != nil {
		return errors.Join(err, source.Close())
	}
	area, err := r.Open(job, session, source)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, area.Close()) }()

	projects, err := t.projects(ctx, repos, repo, area)
	for i := 0; i < len(projects) && err == nil; i++ {
		err = t.plan(ctx, repo, area, projects[i])
	}
	return err
}

func (t *localRun) projects(ctx context.Context, repos *config.Server, repo forge.Repo, area *runner.WorkArea) ([]config.Project, error) {
	if _, err := area.LoadConfig(ctx, repos.Policy(repo, t.branch)); err != nil {
		return nil, err
	}
	target, err := t.target.Clean()
	if err != nil {
		return nil, err
	}
	projects, err := area.Named(target)
	for i := 0; i < len(projects) && err == nil && t.workflow != ""; i++ {
		projects[i].WorkflowName = t.workflow
		projects[i].Workflow, err = repos.Workflow(t.workflow)
	}
	if err == nil && len(projects) == 0 {
		err = errors.New("the configuration says to pass over that project")
	}
	return projects, err
}

func (t *localRun) plan(ctx context.Context, repo forge.Repo, area *runner.WorkArea, p config.Project) error {
	opened, err := area.OpenProject(ctx, runner.ProjectSpec{Project: p, Watch: steps.Watch{Observe: t.show}})
	if err != nil {
		return err
	}
	fmt.Fprintf(t.out, "%s of %s: workflow %s, %s\n", p.ID(), repo.ID(), p.WorkflowName, opened.Tool())
	planned, err := opened.Plan(ctx, nil)
	if err == nil && planned.Verdict.Checked() {
		err = planned.Verdict.Obstacle()
	}
	return err
}

func (t *localRun) show(r workflow.Result) {
	state := "ok"
	if r.Err != nil {
		state = "FAILED"
	}
	fmt.Fprintf(t.out, "%s %d: %s %s in %s", r.Stage, r.Number, r.Kind, state, r.Took.Round(time.Millisecond))
	if len(r.Set) > 0 {
		fmt.Fprintf(t.out, ", set %s", strings.Join(r.Set, " "))
	}
	fmt.Fprintln(t.out)
	for line := range strings.Lines(strings.Trim(r.Output+"\n"+strings.Join(r.Notes, "\n"), "\n")) {
		fmt.Fprintln(t.out, strings.TrimRight("    "+line, " \n"))
	}
}
