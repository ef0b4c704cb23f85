// Package terraform drives the Terraform and OpenTofu CLIs through
// terraform-exec, and reads the little of their configuration and output that
// Sluice needs.
package terraform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"

	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/sluice-tf/sluice/internal/proc"
)

// CLI is a Tool in one project directory.
//
// terraform-exec refuses TF_VAR_ variables and free arguments, so it is given
// the launcher as its binary, and those travel in the launcher's spec.
type CLI struct {
	Tool    Tool
	Session *proc.Session
	Tree    string // the working tree
	Dir     string // the project, inside it
	Env     []string
	Output  io.Writer // stdout and stderr, in order
}

// Init runs `init` with extra arguments.
func (c CLI) Init(ctx context.Context, args []string) error {
	return c.run(ctx, proc.Edit{Insert: args}, func(tf *tfexec.Terraform) error {
		// Init would ask for the version itself, and its JSON would reach Output.
		tf.SetStdout(nil)
		if _, _, err := tf.Version(ctx, false); err != nil {
			return err
		}
		tf.SetStdout(c.Output)
		return tf.Init(ctx)
	})
}

// Get runs `get`, which installs modules and nothing else.
func (c CLI) Get(ctx context.Context) error {
	cmd := c.command()
	cmd.Args, cmd.Stdout = []string{"get", "-no-color"}, c.Output
	return c.Session.Run(ctx, cmd)
}

// Plan runs `plan` with extra arguments, and saves the plan to a file.
func (c CLI) Plan(ctx context.Context, file string, args []string) error {
	return c.run(ctx, proc.Edit{Insert: args}, func(tf *tfexec.Terraform) error {
		_, err := tf.Plan(ctx, tfexec.Out(file))
		return err
	})
}

// Speculate runs `plan` with extra arguments, and saves no plan.
func (c CLI) Speculate(ctx context.Context, args []string) error {
	return c.run(ctx, proc.Edit{Insert: args}, func(tf *tfexec.Terraform) error {
		_, err := tf.Plan(ctx)
		return err
	})
}

// Apply applies a saved plan, with extra arguments.
func (c CLI) Apply(ctx context.Context, file string, args []string) error {
	// Without the "--", a last option such as -backup would take the file for
	// its value, and Terraform would make a new plan and apply that unseen.
	return c.run(ctx, proc.Edit{Insert: append(slices.Clip(args), "--"), Tail: 1}, func(tf *tfexec.Terraform) error {
		return tf.Apply(ctx, tfexec.DirOrPlan(file))
	})
}

// Show streams a saved plan's JSON, secrets and all, to json. It does without
// terraform-exec, which would hold the plan in memory twice.
func (c CLI) Show(ctx context.Context, file string, json io.Writer) error {
	cmd := c.command()
	cmd.Args, cmd.Stdout, cmd.Stderr, cmd.AwaitOutput = []string{"show", "-json", file}, json, c.Output, true
	return c.Session.Run(ctx, cmd)
}

// UseWorkspace selects a workspace, making it if need be.
func (c CLI) UseWorkspace(ctx context.Context, name string) error {
	quiet, current := c, ""
	quiet.Output = nil
	err := quiet.run(ctx, proc.Edit{}, func(tf *tfexec.Terraform) (err error) {
		if current, err = tf.WorkspaceShow(ctx); err == nil && current == name {
			return nil
		}
		return tf.WorkspaceSelect(ctx, name)
	})
	if err == nil {
		return nil
	}
	return c.run(ctx, proc.Edit{}, func(tf *tfexec.Terraform) error { return tf.WorkspaceNew(ctx, name) })
}

func (c CLI) command() proc.Command {
	return proc.Command{Path: c.Tool.Path, Tree: c.Tree, Dir: c.Dir, Env: append([]string{"TF_IN_AUTOMATION=true"}, c.Env...)}
}

func (c CLI) run(ctx context.Context, edit proc.Edit, call func(*tfexec.Terraform) error) error {
	// The library spells out Terraform's defaults, which would beat TF_CLI_ARGS.
	edit.Remove = []string{"-backend=true", "-get=true", "-upgrade=false", "-lock=true", "-lock-timeout=0s", "-parallelism=10", "-refresh=true"}
	// It also asks for the version, which is known.
	edit.Canned = map[string]string{"version -json": fmt.Sprintf(`{"terraform_version":%q}`, c.Tool.Version)}

	cmd := c.command()
	if c.Output == nil {
		cmd.Stderr = io.Discard // apart from stdout, which the library parses
	}
	launcher, err := c.Session.Delegate(cmd, edit)
	if err != nil {
		return err
	}
	tf, err := tfexec.NewTerraform("/", launcher.Path)
	if err != nil {
		return err
	}
	if err := errors.Join(tf.SetEnv(launcher.Env), tf.SetWaitDelay(launcher.Patience)); err != nil {
		return err
	}
	tf.SetStdout(c.Output)
	err = call(tf)
	// The library's errors quote stderr unmasked, and after a cancellation
	// their Error method can panic.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if stopped := launcher.Stopped(); err != nil && stopped != nil {
		return stopped
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &proc.ExitError{Code: exit.ExitCode()}
	}
	return err
}
