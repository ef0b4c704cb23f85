package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/workflow"
)

// shell holds the options of the kinds that run a command.
type shell struct {
	common
	Shell     string   `yaml:"shell"`
	ShellArgs []string `yaml:"shellArgs,single"`
	PassEnv   []string `yaml:"pass_env,single"`
	PassPaths []string `yaml:"pass_paths,single"`
}

func (s shell) check(command string) error {
	for _, key := range []string{"shell", "shellArgs", "pass_env", "pass_paths"} {
		if s.Has(key) && command == "" {
			return s.At(key).Errorf("this needs a `command`")
		}
	}
	if s.Has("shellArgs") && !s.Has("shell") {
		return s.At("shellArgs").Errorf("this needs a `shell`")
	}
	return nil
}

func (s shell) privileged() bool { return len(s.PassEnv)+len(s.PassPaths) > 0 }

// shellCommand runs text with a shell; args may be one string of several.
func shellCommand(program string, args []string, text string) proc.Command {
	if len(args) == 1 {
		args = strings.Fields(args[0])
	}
	if len(args) == 0 {
		args = []string{"-c"}
	}
	if program == "" {
		program = "/bin/sh"
	}
	return proc.Command{Path: program, Args: append(slices.Clone(args), text)}
}

// exec runs text in the project, with the output that streams gives.
func (s shell) exec(ctx context.Context, p *Project, env workflow.Env, text string, streams proc.Command) (err error) {
	session := p.Session
	if s.privileged() {
		if p.Pull.Fork {
			return errors.New("a pull request from a fork gets no private variable or path; push the branch to the repository itself")
		}
		if session, err = p.Session.Privileged(s.PassEnv, s.PassPaths); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, session.Close()) }()
		// With a variable of its own, BASH_ENV say, a team could take the step over.
		env = workflow.Inherit(session.Environ()).With(stated(env)...)
	}
	cmd := shellCommand(s.Shell, s.ShellArgs, text)
	cmd.Tree, cmd.Dir, cmd.Env = p.Tree.Path("."), p.Tree.Path(p.Dir), env.Environ()
	cmd.Stdout, cmd.Stderr, cmd.AwaitOutput = streams.Stdout, streams.Stderr, streams.AwaitOutput
	return session.Run(ctx, cmd)
}
